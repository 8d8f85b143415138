"""The service's pipeline, run on files."""
