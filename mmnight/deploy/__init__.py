"""Putting a trained detector to work, with nothing but its `model.pth`."""
