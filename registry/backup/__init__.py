"""Backups: one file that restores into either database, in this release and every later one."""
