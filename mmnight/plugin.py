"""Registers every part. In an MMDetection config: `custom_imports = dict(imports=['mmnight.plugin'])`."""

from mmnight.datasets.dataset import DomainDataset
from mmnight.datasets.sampler import PositionSampler
from mmnight.datasets.transforms import FourierStyleTransform, LoadFrame
from mmnight.engine.hooks.checkpoint import ResumeCheckpointHook
from mmnight.engine.hooks.contrastive_ewc import ContrastiveEWCHook
from mmnight.engine.loops import ScoringLoop, TrainLoop
from mmnight.engine.precision import PrecisionOptimWrapper
from mmnight.engine.runner import DomainRunner
from mmnight.evaluation.metric import DomainMetric
from mmnight.models.yolof_head import StableYOLOFHead
from mmnight.upstream.pickles import allow_stock_checkpoints
from mmnight.upstream.processes import supply_ops_to_spawned_workers

__all__ = [
    'ContrastiveEWCHook',
    'DomainDataset',
    'DomainMetric',
    'DomainRunner',
    'FourierStyleTransform',
    'LoadFrame',
    'PositionSampler',
    'PrecisionOptimWrapper',
    'ResumeCheckpointHook',
    'ScoringLoop',
    'StableYOLOFHead',
    'TrainLoop',
]

allow_stock_checkpoints()
supply_ops_to_spawned_workers()
