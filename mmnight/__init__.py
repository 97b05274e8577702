"""Make an MMDetection detector work in a new driving domain without forgetting the old one.

Importing this package is instant. The commands are in `mmnight.apis`; `mmnight.plugin` registers every part.
"""

from mmnight.upstream import supply_missing_parts

__version__ = '0.6.0'

supply_missing_parts()
