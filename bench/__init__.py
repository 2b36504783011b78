"""Runs the product beside the real tools. `python -m bench` prints the figures in docs/performance.md."""
