"""The scoring loop."""

import itertools
from collections.abc import Mapping, Sequence
from typing import Any

import torch
from mmdet.structures import DetDataSample
from mmengine import dist
from mmengine.registry import LOOPS
from mmengine.runner import ValLoop
from torch import Tensor

from mmnight.engine.precision import autocast, choose_precision
from mmnight.engine.ranks import on_first_rank
from mmnight.engine.replicas import detector_of
from mmnight.engine.runner import DomainRunner
from mmnight.models.encoder import early_layers
from mmnight.models.router import Router
from mmnight.upstream.collectives import alone

Frame = tuple[Tensor, DetDataSample]


@LOOPS.register_module()
class ScoringLoop(ValLoop):
    """Scores in the precision that the config trains in, and the same on any number of ranks.

    Images go through together only if they share a domain and a shape. Padding changes detections, so a frame's
    would otherwise depend on its neighbours. Rounding depends on the batch too, so ranks take turns at whole ones.

    Where the detector can route, an image that is sent to another domain than its own goes through that one too.
    """

    def __init__(self, runner: DomainRunner, dataloader: Mapping[str, Any], evaluator: Any, **kwargs: Any) -> None:
        if runner.distributed:
            dataloader = dict(dataloader, sampler=dict(type='TurnSampler', batch=dataloader['batch_size']))
        super().__init__(runner, dataloader, evaluator, **kwargs)

    def run(self) -> dict[str, float]:
        self.runner.call_hook('before_val')
        self.runner.call_hook('before_val_epoch')
        self.runner.model.eval()
        self.router = self.runner.router()
        own = []  # for each batch, what each metric kept of it
        for index, batch in enumerate(self.dataloader):
            self.run_iter(index, batch)
            own.append([metric.results.copy() for metric in self.evaluator.metrics])
            for metric in self.evaluator.metrics:
                metric.results.clear()
        turns = itertools.zip_longest(*(dist.gather_object(own) or ()))
        scores = on_first_rank(lambda: self._evaluate([batch for turn in turns for batch in turn if batch]))
        self.runner.call_hook('after_val_epoch', metrics=scores)
        self.runner.call_hook('after_val')
        return scores

    @torch.no_grad()
    def run_iter(self, idx: int, data_batch: Any) -> None:
        self.runner.call_hook('before_val_iter', batch_idx=idx, data_batch=data_batch)
        frames = list(zip(data_batch['inputs'], data_batch['data_samples'], strict=True))
        outputs = self._predict(frames) if self.router is None else self._predict_and_route(frames, self.router)
        self.evaluator.process(data_samples=outputs, data_batch=data_batch)
        self.runner.call_hook('after_val_iter', batch_idx=idx, data_batch=data_batch, outputs=outputs)

    def _predict(self, frames: Sequence[Frame]) -> list[DetDataSample]:
        outputs = []
        for _, alike in itertools.groupby(frames, key=lambda frame: (frame[0].shape, frame[1].domain)):
            inputs, samples = map(list, zip(*alike, strict=True))
            with autocast(choose_precision(self.runner.cfg.optim_wrapper.precision)):
                outputs += self.runner.model.val_step(dict(inputs=inputs, data_samples=samples))
        return outputs

    def _predict_and_route(self, frames: Sequence[Frame], router: Router) -> list[DetDataSample]:
        features: list[Tensor] = []
        last = early_layers(detector_of(self.runner))[-1]
        with last.register_forward_hook(lambda _layer, _inputs, output: features.extend(output.split(1))):
            outputs = self._predict(frames)
        for (pixels, _), own, output in zip(frames, features, outputs, strict=True):
            self._add_routed(router.choose([pixels], own)[0], pixels, output)
        return outputs

    def _add_routed(self, route: str, pixels: Tensor, output: DetDataSample) -> None:
        output.set_metainfo(dict(route=route))
        if route != output.domain:
            (routed,) = self._predict([(pixels, DetDataSample(metainfo=dict(output.metainfo, domain=route)))])
            output.routed_instances = routed.pred_instances

    def _evaluate(self, batches: list[list[list[Any]]]) -> dict[str, float]:
        for place, metric in enumerate(self.evaluator.metrics):
            metric.results = [result for batch in batches for result in batch[place]]
        with alone():
            return self.evaluator.evaluate(len(self.dataloader.dataset))
