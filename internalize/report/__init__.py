"""Output formats. They render results and decide nothing."""
