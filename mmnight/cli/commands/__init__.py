"""One module per command. Its docstring is the command's summary; it has `add_arguments(parser)` and `run(args)`.

`run` may return an exit status.
"""

from mmnight.cli.commands import demo, inspect, score, test, train

COMMANDS = (demo, train, test, score, inspect)
