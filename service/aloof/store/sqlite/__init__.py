"""The store for one process: a single file, and nothing to set up."""
