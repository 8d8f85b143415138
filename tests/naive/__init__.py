"""Plain twins of the engine. They import nothing from aloof."""
