"""One module per command. Its docstring is the command's summary; it has `add_arguments(parser)` and `run(args)`.

`run` may return an exit status.
"""

from mmnight.cli.commands import (
    configs,
    demo,
    detect,
    export,
    inspect,
    preview,
    report,
    reproduce,
    sample,
    score,
    test,
    train,
)

COMMANDS = (demo, train, test, report, sample, detect, export, score, inspect, preview, reproduce, configs)
