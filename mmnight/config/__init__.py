"""From a config file, a preset and the user's flags to one plain MMEngine config.

MMEngine replaces lists whole, and pipelines, hooks and schedulers are lists. So a config file is a *recipe*:
plain MMEngine keys, and a few small dicts that merge well and that `expand` turns into those lists.
"""
