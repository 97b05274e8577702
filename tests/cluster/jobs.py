"""Training in other processes, as one job or as its ranks. They fork from a server that imports mmnight once."""

import hashlib
import multiprocessing
import os
import pkgutil
import socket
import subprocess
import sys
from pathlib import Path

import torch
from mmengine import dist
from mmengine.hooks import Hook
from mmengine.registry import HOOKS

import mmnight.apis.training  # noqa: F401
from mmnight.cli.main import main
from mmnight.engine.replicas import detector_of

TOOLS = Path(__file__).parents[2] / 'tools'
PROCESSES = multiprocessing.get_context('forkserver')
PROCESSES.set_forkserver_preload(['mmnight.apis.training', 'torch._dynamo'])
FROZEN_NORMS = "custom_hooks=[{'type':'FreezeNormsHook'}]"
COMPARED = "custom_hooks=[{'type':'CompareRanksHook'}]"


@HOOKS.register_module(force=True)
class FreezeNormsHook(Hook):
    def before_train_iter(self, runner, batch_idx, data_batch=None):
        runner.model.eval()


@HOOKS.register_module(force=True)
class CompareRanksHook(Hook):
    """Fails unless every rank holds the same state after each iteration."""

    priority = 'LOW'
    buffers = True

    def after_train_iter(self, runner, batch_idx, data_batch=None, outputs=None):
        learners = [hook.learner for hook in runner.hooks if hasattr(hook, 'learner')]
        modules = [detector_of(runner), *(part for learner in learners for part in (learner.siamese, learner.ewc))]
        tensors = [t for module in modules for t in (*module.parameters(), *(module.buffers() if self.buffers else ()))]
        state = hashlib.sha256(b''.join(tensor.detach().cpu().numpy().tobytes() for tensor in tensors)).hexdigest()
        first, *others = dist.all_gather_object(state)
        assert others == [first] * (dist.get_world_size() - 1) != []
        Path(runner.work_dir, 'compared').touch()


def comparing(config, folder):
    """A user's config with a hook of their own: the one that compares the ranks."""
    lines = [f"_base_ = '{config}.py'", f"custom_imports = dict(imports=['{__name__}'])", COMPARED]
    (folder / 'mine.py').write_text('\n'.join(lines))
    return folder / 'mine.py'


def free_port():
    with socket.socket() as probe:
        probe.bind(('127.0.0.1', 0))
        return probe.getsockname()[1]


def signal_at(function, call, number):
    """Signal the process's group at the given call of a function named as 'module:Class.method'."""
    module, _, path = function.partition(':')
    owner, _, name = path.rpartition('.')
    owner = pkgutil.resolve_name(f'{module}:{owner}' if owner else module)
    original, calls = getattr(owner, name), []

    def counted(*args, **kwargs):
        calls.append(None)
        if len(calls) == call:
            os.killpg(0, number)
        return original(*args, **kwargs)

    setattr(owner, name, counted)


def _job(environment, log, work, arguments, prepare):
    os.setsid()
    os.environ.update(environment)
    torch.set_num_threads(1)
    with Path(log).open('a') as output:
        for stream in (1, 2):
            os.dup2(output.fileno(), stream)
    if prepare:
        prepare()
    sys.exit(work(arguments))


def start(arguments, log, ranks=1, prepare=None, work=main):
    """Start `mmnight ARGUMENTS`. The last rank first calls `prepare`."""
    shared = dict(MMNIGHT_CACHE=os.environ['MMNIGHT_CACHE'], MASTER_ADDR='127.0.0.1', MASTER_PORT=str(free_port()))
    arguments = [str(argument) for argument in arguments]
    processes = []
    for rank in range(ranks):
        environment = dict(shared, WORLD_SIZE=str(ranks), RANK=str(rank), LOCAL_RANK=str(rank))
        own = prepare if rank == ranks - 1 else None
        processes.append(PROCESSES.Process(target=_job, args=(environment, log, work, arguments, own)))
        processes[-1].start()
    return processes


def statuses(processes):
    for process in processes:
        process.join(90)
        process.kill()
    return [process.exitcode for process in processes]


def script(name, *arguments, **environment):
    environment = os.environ | dict(PYTHON=sys.executable, PORT=str(free_port()), OMP_NUM_THREADS='1') | environment
    command = ['bash', TOOLS / name, *map(str, arguments)]
    pipes = dict(stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True)
    return subprocess.Popen(command, env=environment, start_new_session=True, **pipes)


def output_of(process, status=0):
    output = process.communicate(timeout=90)[0]
    assert process.returncode == status, output
    assert 'Traceback' not in output
    assert 'Warning' not in output
    return output
