"""COCO-style scores, per domain and class."""
