"""Runs a policy over a link of IR, and records what each step does to each symbol."""
