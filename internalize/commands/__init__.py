"""The commands. Each builds on `run.py`, and none imports another."""
