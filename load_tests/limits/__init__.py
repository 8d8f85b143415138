"""Tries each stated limit just below and far above, against a real server."""
