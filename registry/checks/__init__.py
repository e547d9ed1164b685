"""Re-reading servers: lease what is due, probe it on one event loop, and record what that means."""

UPKEEP_SECONDS = 10
