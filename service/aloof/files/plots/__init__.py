"""Pictures of what the file commands found."""
