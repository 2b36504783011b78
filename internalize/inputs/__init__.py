"""Finds and reads the input files, and keeps the record of what came of each."""
