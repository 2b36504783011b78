"""Needs against exports, and the questions built on that."""
