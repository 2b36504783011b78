"""What each loader can find in finished code."""
