"""Preserve predicates, the policies made of them, and the plugin registry."""
