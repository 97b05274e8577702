"""Argument parsing and printing. It imports no heavy library until a command runs."""
