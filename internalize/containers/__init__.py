"""From bytes to payloads: one module per container format."""
