"""Run one with `python -m benchmarks.NAME` from the checkout. docs/performance.md has the figures."""
