import itertools
from types import SimpleNamespace

import pytest

from tests.cluster import jobs


@pytest.fixture(scope='session')
def arguments(scenes, countries):
    """The command line that trains a config at the smoke preset."""

    def command(config, work_dir, *flags, options=()):
        target = ['--target', f'east={countries["east"]}'] if 'idd' in config and '--target' not in flags else []
        data = ['--source', scenes, *target, '--preset', 'smoke', '--precision', 'fp32', '--work-dir', work_dir]
        return ['train', config, *data, *flags, *(['--cfg-options', *options] if options else [])]

    return command


@pytest.fixture(scope='session')
def job(arguments, tmp_path_factory):
    """Train in other processes, and expect each rank to end with `status`."""
    logs, numbers = tmp_path_factory.mktemp('logs'), itertools.count()

    def run(config, work_dir, *flags, options=(), status=0, ranks=1, **how):
        log = logs / f'{next(numbers)}.txt'
        ended = jobs.statuses(jobs.start(arguments(config, work_dir, *flags, options=options), log, ranks, **how))
        assert ended == [status] * ranks, log.read_text()
        return SimpleNamespace(work_dir=work_dir, output=log.read_text())

    return run


@pytest.fixture(scope='session')
def unbroken(job, tmp_path_factory):
    """A config's run on one thread, as all of these jobs are."""
    home = tmp_path_factory.mktemp('unbroken')
    return lambda config: job(config, home / config, '--resume').work_dir
