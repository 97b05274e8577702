"""The baseline under 2PCNet's protocol. Not run at full scale."""

_base_ = 'day_only_2pcnet.py'

start_from = 'day_only_2pcnet'
schedule = dict(decay=True)
