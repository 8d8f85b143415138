"""Metrics that bring their own kernels. Those are called by address, and so cost the usual metrics nothing."""
