"""Turns descriptors and their differences into HTML in which nothing is hidden and nothing is live."""
