"""Plumbing that knows nothing of GPUs: names, text, globs and worker processes."""
