"""`auto` for a series. docs/auto-series.md gives the method, and the measurements behind its constants."""
