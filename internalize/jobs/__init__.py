"""Starts a job, and keeps what it printed and what it loaded."""
