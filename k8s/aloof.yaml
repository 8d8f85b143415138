# aloof's own config file: see docs/config-file.md. A change rolls the pods.
receivers: []
