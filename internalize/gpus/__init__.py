"""GPUs, the targets that code is built for, and which image a runtime loads on which GPU."""
