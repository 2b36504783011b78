"""Reads the arguments of registration calls out of machine code, whatever the file format."""
