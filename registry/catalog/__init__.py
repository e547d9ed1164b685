"""What consumers see: one entry for each approved version, under a serial that never goes back."""
