"""What a page needs to draw an entity: its history in few points, and its window in a plane."""
