"""Whole streams, whose shards may be scored by other replicas: asking each shard, and joining the answers."""
