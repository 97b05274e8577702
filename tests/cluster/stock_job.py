"""A job under MMEngine's own runner and DDP wrapper."""

from mmengine.config import Config
from mmengine.runner import Runner

from mmnight.engine.ranks import joined
from tests.cluster.jobs import CompareRanksHook


def train(arguments):
    config = Config.fromfile(arguments[0])
    config.update(launcher='pytorch', model_wrapper_cfg=dict(device_ids=None, broadcast_buffers=False))
    CompareRanksHook.buffers = False  # the stock runner leaves each rank its own
    config.custom_hooks.append(dict(type='CompareRanksHook'))
    with joined():
        Runner.from_cfg(config).train()
