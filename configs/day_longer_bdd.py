"""The baseline to beat: the same extra iterations on day labels, with a decaying rate."""

_base_ = '_base_/after_burn_in.py'

schedule = dict(decay=True)
