"""The archives and compressed streams that software ships in."""
