"""The report: `summary` words it, `plots` and `frames` picture it, and `documents` puts it together."""
