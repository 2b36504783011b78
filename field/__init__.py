"""Holds the product to the real tools on published packages. `python -m field` prints the table in docs/accuracy.md."""
