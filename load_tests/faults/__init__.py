"""Three replicas on one Redis, under load and through faults. docs/faults.md has the method."""
