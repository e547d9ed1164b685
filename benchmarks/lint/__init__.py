"""Trains lint's scorer, and scores lint beside other scanners (see docs/lint-scores.md)."""
