# aloof's own config file: see docs/config-file.md. A change rolls the pods.
streams:
  prometheus: {max_entities: 10000}  # What Redis's maxmemory has room for.
