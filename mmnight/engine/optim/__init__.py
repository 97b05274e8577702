"""Learning rates: per component, and over time."""
