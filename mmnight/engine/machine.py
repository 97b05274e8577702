"""The settings that depend on the machine."""

import ctypes
import logging
import os
import platform
import sys

import torch
from mmengine.dist import get_world_size

from mmnight.config.merging import Dict, with_options
from mmnight.engine.precision import choose_precision, default_device
from mmnight.hardware import cores_per_rank

_MOST_WORKERS = 8
_CORES_PER_WORKER_WITHOUT_GPU = 8  # loading is a small share of a CPU step, and workers compete with torch
# A forked worker starts at once and shares the labels; any other imports torch and MMDetection anew. macOS cannot
# fork safely, and Windows not at all.
_START_METHOD = 'fork' if sys.platform == 'linux' else 'spawn'
_M_TRIM_THRESHOLD, _M_MMAP_THRESHOLD = -1, -3  # from malloc.h
log = logging.getLogger(__name__)


def fit_to_machine(config: Dict) -> Dict:
    """Replace each 'auto' with this machine's precision or number of loader workers, and say how those start."""
    workers = _cores() // (2 if default_device() == 'cuda' else _CORES_PER_WORKER_WITHOUT_GPU)
    settings: Dict = {'optim_wrapper.precision': choose_precision(config['optim_wrapper']['precision'])}
    if 'mp_start_method' not in config['env_cfg'].get('mp_cfg', {}):
        settings['env_cfg.mp_cfg.mp_start_method'] = _START_METHOD
    for loader in ('train_dataloader', 'val_dataloader', 'test_dataloader'):
        if config[loader]['num_workers'] == 'auto':
            settings[f'{loader}.num_workers'] = min(workers, _MOST_WORKERS)
    return with_options(config, settings)


def log_machine(config: Dict) -> None:
    device = torch.cuda.get_device_name() if default_device() == 'cuda' else f'CPU, {torch.get_num_threads()} threads'
    ranks = f', on each of {get_world_size()} ranks' if get_world_size() > 1 else ''
    log.info('Device: %s%s. Precision: %s.', device, ranks, config['optim_wrapper']['precision'])


def tune_process() -> None:
    """Torch starts a thread for each of the host's cores, even in a container that may use two."""
    if 'OMP_NUM_THREADS' not in os.environ and torch.get_num_threads() > _cores():
        torch.set_num_threads(_cores())
    _keep_freed_memory()


def _cores() -> int:
    return cores_per_rank(int(os.environ.get('LOCAL_WORLD_SIZE', 1)))


def _keep_freed_memory() -> None:
    """Have glibc reuse large blocks. It otherwise unmaps each activation, and the next step faults it in again."""
    if default_device() == 'cpu' and platform.libc_ver()[0] == 'glibc':
        mallopt = ctypes.CDLL(None).mallopt
        if mallopt(_M_MMAP_THRESHOLD, 1 << 30):  # an old glibc refuses, and is then best left alone
            mallopt(_M_TRIM_THRESHOLD, 1 << 30)
