"""The burn-in: YOLOF on day labels (Table 1, Day2Night)."""

_base_ = ['_base_/yolof.py', '_base_/bdd_day_night.py', '_base_/burn_in.py', '_base_/runtime.py']
