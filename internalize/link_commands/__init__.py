"""Reads link commands as text. None is ever run."""
