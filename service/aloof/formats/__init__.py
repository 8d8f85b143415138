"""Bytes in, batches out; verdicts in, bytes out."""
