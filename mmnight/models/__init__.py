"""Detector parts, and where their weights come from."""
