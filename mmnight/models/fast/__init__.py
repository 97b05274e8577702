"""Faster ways to the same results, swapped into a built detector. Its weights, their names and its config stay."""
