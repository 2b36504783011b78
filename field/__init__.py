"""Holds the product to the real tools on published packages."""
