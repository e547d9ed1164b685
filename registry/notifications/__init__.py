"""Notices: written with the event that causes them, shown in the inbox, and mailed from the outbox."""
