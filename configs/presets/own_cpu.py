"""For a detector that `--model` gives, whose architecture no preset changes."""

_base_ = 'cpu.py'
