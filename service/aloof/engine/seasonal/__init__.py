"""`seasonal`: each value against the same phase of earlier cycles. docs/seasonal.md gives the method."""
