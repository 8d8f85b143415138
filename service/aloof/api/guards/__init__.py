"""Decides which requests get in, from their method, path and headers alone."""
