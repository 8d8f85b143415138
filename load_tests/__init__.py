"""Benchmarks. Each starts its own servers on loopback, and stops them when it ends."""
