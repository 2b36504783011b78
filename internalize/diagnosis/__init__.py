"""Reads a failing job's log, and explains its messages."""
