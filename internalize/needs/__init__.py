"""What the host looks up by name: one module per source of evidence."""
