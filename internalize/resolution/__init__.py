"""Whether each name of a program resolves on each GPU. `check`, `runs-on`, `diff` and `diagnose` all read this."""
