"""Linking, Internalize and GlobalDCE as pure functions of the module model."""
