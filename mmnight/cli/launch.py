"""torchrun, as the scripts in `tools/` start it: it shares out the cores, and adds no traceback to a rank's message.

python -m mmnight.cli.launch --nproc-per-node 8 -m mmnight train CONFIG
"""

import logging
import os
import signal
import sys

from torch.distributed import run
from torch.distributed.elastic.multiprocessing import SignalException
from torch.distributed.elastic.multiprocessing.errors import ChildFailedError

from mmnight.hardware import cores_per_rank


def main() -> int:
    args = run.parse_args(sys.argv[1:])
    threads = os.environ.setdefault(
        'OMP_NUM_THREADS', str(cores_per_rank(run.determine_local_world_size(args.nproc_per_node)))
    )
    os.environ.setdefault('MKL_NUM_THREADS', threads)
    logging.disable(logging.ERROR)
    try:
        run.run(args)
    except SignalException as stop:
        return 128 + stop.sigval
    except ChildFailedError as error:
        rank, failure = error.get_first_failure()
        if failure.exitcode == -signal.SIGKILL:
            print(f'mmnight: error: Rank {rank} was killed, most likely for want of memory.', file=sys.stderr)
        return failure.exitcode if failure.exitcode > 0 else 128 - failure.exitcode
    return 0


if __name__ == '__main__':
    sys.exit(main())
