"""Scorers that hand points on to other scorers, each with a window that moves in step with the entity's."""
