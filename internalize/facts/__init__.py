"""Facts about the world, as tables with a source for each row."""
