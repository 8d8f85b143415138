"""What a window's data are like, and which settings suit them."""
