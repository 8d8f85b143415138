"""Durable logs, checkpoints and events. A store knows nothing of detectors."""
