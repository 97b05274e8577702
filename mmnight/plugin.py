"""Registers every part. In an MMDetection config: `custom_imports = dict(imports=['mmnight.plugin'])`."""

from mmnight.datasets.dataset import DomainDataset
from mmnight.datasets.night_synthesis import NightSynthesis
from mmnight.datasets.sampler import PositionSampler, TurnSampler
from mmnight.datasets.transforms import FourierStyleTransform, LoadFrame
from mmnight.engine.hooks.checkpoint import ResumeCheckpointHook
from mmnight.engine.hooks.contrastive_ewc import ContrastiveEWCHook
from mmnight.engine.hooks.gradual_unfreeze import GradualUnfreezeHook
from mmnight.engine.hooks.low_rank import LowRankHook
from mmnight.engine.hooks.self_training import SelfTrainingHook
from mmnight.engine.optim.cyclical import TriangularLR
from mmnight.engine.optim.per_layer import PerLayerLRConstructor
from mmnight.engine.precision import PrecisionOptimWrapper
from mmnight.engine.runner import DomainRunner
from mmnight.engine.scoring_loop import ScoringLoop
from mmnight.engine.train_loop import TrainLoop
from mmnight.evaluation.metric import DomainMetric
from mmnight.models.domain_heads import DomainHeadRoIHead
from mmnight.models.yolof_head import StableYOLOFHead
from mmnight.terminal import make_logs_printable
from mmnight.upstream.pickles import allow_stock_checkpoints
from mmnight.upstream.processes import supply_parts_to_spawned_workers

__all__ = [
    'ContrastiveEWCHook',
    'DomainDataset',
    'DomainHeadRoIHead',
    'DomainMetric',
    'DomainRunner',
    'FourierStyleTransform',
    'GradualUnfreezeHook',
    'LoadFrame',
    'LowRankHook',
    'NightSynthesis',
    'PerLayerLRConstructor',
    'PositionSampler',
    'PrecisionOptimWrapper',
    'ResumeCheckpointHook',
    'ScoringLoop',
    'SelfTrainingHook',
    'StableYOLOFHead',
    'TrainLoop',
    'TriangularLR',
    'TurnSampler',
]

allow_stock_checkpoints()
make_logs_printable()
supply_parts_to_spawned_workers()
