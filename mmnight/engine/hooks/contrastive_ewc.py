"""Stages 2 and 3 of the night method, around any detector's training step."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

import torch
from mmengine.registry import HOOKS
from mmengine.runner import Runner
from torch import Tensor, nn

from mmnight.datasets.domains import Styles
from mmnight.datasets.pairs import PairDataset, image_paths
from mmnight.datasets.sampler import derive_seed
from mmnight.datasets.styles import StyleBank
from mmnight.engine.contrastive import ContrastiveLearner, trainable
from mmnight.engine.failures import CollapseWatch, require_finite
from mmnight.engine.fisher import estimate_fisher, forked_generators
from mmnight.engine.hooks.stateful import StatefulHook
from mmnight.engine.precision import precision_of
from mmnight.engine.ranks import own_share
from mmnight.engine.replicas import detector_of, replicate_anew
from mmnight.engine.side_batches import side_batches
from mmnight.engine.train_loop import TrainLoop
from mmnight.errors import UserError
from mmnight.methods.averaging import average_into
from mmnight.methods.byol import Siamese, pool
from mmnight.models.encoder import encoder_of

_UPDATES = ('average', 'decoder', 'two_way')
_PAIR_STREAM, _FISHER_STREAM, _WEIGHT_STREAM = 1, 2, 3  # keep their random numbers apart


@HOOKS.register_module()
@dataclass(eq=False)
class ContrastiveEWCHook(StatefulHook):
    """Before each iteration, trains a copy of the encoder (the query) to see a day image and its synthetic
    night twin alike, and hands it to the detector. The day images are those of the runner's training set.
    The defaults are the paper's values.

    Args:
        styles: Night images for Fourier twins, as for `FourierStyleTransform`.
        twins: Instead of `styles`, a folder of translated images named like the training images.
        update: What reaches the detector.
            `average`: its encoder moves towards the query, and there is no detection step.
            `decoder`: its encoder is a copy of the query, and the detection step trains the rest.
            `two_way`: the same copy; the detection step trains everything; the query moves towards the result.
        ewc_lambda: The weight of EWC in eq. 2. At 0, no Fisher is estimated.
        contrast: False drops the contrastive term, and with it the pairs.
        symmetric: Also pass the twin through the query and the day image through the key.
        pairs: The number of pairs in a step, over all ranks. `PairDataset` explains their size and crops.
    """

    state_key = 'contrastive_ewc'

    styles: Styles | None = None
    twins: str | None = None
    betas: Sequence[float] = (0.01, 0.05)
    update: str = 'two_way'
    ewc_lambda: float = 0.9
    fisher_images: int = 2000
    contrast: bool = True
    symmetric: bool = False
    pairs: int = 32
    size: tuple[int, int] = (640, 360)
    frame_size: tuple[int, int] | None = None
    crop_prob: float = 0.25
    crop_scale: tuple[float, float] = (0.3, 0.7)
    hidden: int = 512
    embedding: int = 128
    encoder_batch_stats: bool = False
    key_momentum: float = 0.99
    encoder_momentum: float = 0.85
    query_momentum: float = 0.99
    optimizer: Mapping[str, Any] = field(
        default_factory=lambda: dict(type='SGD', lr=5.5666945e-6, momentum=0.9, weight_decay=1e-6)
    )

    def __post_init__(self) -> None:
        faults = {
            f"update must be one of {', '.join(_UPDATES)}, not '{self.update}'": self.update not in _UPDATES,
            'ewc_lambda must be from 0 to 1': not 0 <= self.ewc_lambda <= 1,
            'give either styles or twins': self.contrast and (self.styles is None) == (self.twins is None),
            'contrast=False and ewc_lambda=0 leave nothing to train': not (self.contrast or self.ewc_lambda),
            'pairs must be 2 or more, for batch normalisation': self.pairs < 2,
            'fisher_images must be 1 or more': self.fisher_images < 1,
        }
        if found := [message for message, at_fault in faults.items() if at_fault]:
            raise UserError(f'ContrastiveEWCHook: {"; ".join(found)}.')

    def check(self, model: nn.Module) -> None:
        if self.contrast:
            own_share(self.pairs, 'contrastive.pairs')
        if not trainable(encoder_of(model)):
            raise UserError('ContrastiveEWCHook adapts the backbone and the neck, and both are frozen.')

    def before_train(self, runner: Runner) -> None:
        """Runs after the detector has its starting weights, which `before_run` does not."""
        self.check(detector_of(runner))
        if self.update == 'average':
            if not isinstance(runner.train_loop, TrainLoop):
                raise UserError(
                    "ContrastiveEWCHook(update='average') has no detection step, and MMEngine's loops cannot skip "
                    "one. Use update='decoder' or 'two_way', or run `mmnight train`."
                )
            runner.train_loop.detection_step = False
        self._encoder = encoder_of(detector_of(runner))
        self._trainable = trainable(self._encoder)
        self.learner = self._build_learner(runner)
        if saved := self.resumed_state(runner):
            self.learner.load_state_dict(saved)
        elif self.ewc_lambda:
            dataset, seed = runner.train_dataloader.dataset, derive_seed(runner.seed, _FISHER_STREAM)
            fisher = estimate_fisher(detector_of(runner), self._trainable, dataset, self.fisher_images, seed)
            self.learner.ewc.set_fisher(fisher)
        self._collapse = CollapseWatch()
        self._pairs = self._pair_batches(runner) if self.contrast else None
        if self.update == 'decoder':
            self._encoder.requires_grad_(False)
            replicate_anew(runner)

    def before_train_iter(self, runner: Runner, batch_idx: int, data_batch: Any = None) -> None:
        terms = self.learner.step(next(self._pairs) if self._pairs else None)
        require_finite(terms, runner.iter + 1, rate_key='contrastive')
        if self.contrast:
            self._collapse.check(terms['spread'].item(), runner.iter + 1)
        runner.message_hub.update_scalars({f'train/{name}': term for name, term in terms.items()})
        average_into(self._encoder, self.learner.encoder, self.encoder_momentum if self.update == 'average' else 0)
        if self.update == 'decoder':
            self._encoder.eval()

    def after_train_iter(self, runner: Runner, batch_idx: int, data_batch: Any = None, outputs: Any = None) -> None:
        if self.update == 'two_way':
            average_into(self.learner.encoder, self._encoder, self.query_momentum)

    def state_dict(self) -> dict[str, Any]:
        return self.learner.state_dict()

    def after_train(self, runner: Runner) -> None:
        self._pairs = None  # stops the loader's workers
        for parameter in self._trainable:
            parameter.requires_grad_(True)

    def pair_dataset(self, training_set: Any) -> PairDataset:
        twins = str(self.twins) if self.styles is None else StyleBank(self.styles, self.betas)
        paths = image_paths(training_set)
        return PairDataset(paths, twins, self.size, self.frame_size, self.crop_prob, self.crop_scale)

    def _build_learner(self, runner: Runner) -> ContrastiveLearner:
        device = self._trainable[0].device
        with torch.no_grad(), forked_generators():
            torch.manual_seed(derive_seed(runner.seed, _WEIGHT_STREAM))
            channels = pool(self._encoder.eval()(torch.zeros(1, 3, 64, 64, device=device))).shape[1]
            siamese = Siamese(self._encoder, channels, self.hidden, self.embedding, self.encoder_batch_stats)
        siamese.query.parts = siamese.key.parts = getattr(runner.train_loop, 'accumulate', 1)
        precision = precision_of(runner.optim_wrapper)
        return ContrastiveLearner(
            siamese.to(device), self.optimizer, precision, self.ewc_lambda, self.key_momentum, self.symmetric
        )

    def _pair_batches(self, runner: Runner) -> Iterator[tuple[Tensor, Tensor]]:
        """Normalised (day, twin) batches, from where the run stands."""
        dataset = self.pair_dataset(runner.train_dataloader.dataset)
        normalise = detector_of(runner).data_preprocessor
        for pairs in side_batches(runner, dataset, self.pairs, _PAIR_STREAM, runner.iter):
            day, twin = (normalise({'inputs': images})['inputs'] for images in torch.stack(pairs).unbind(1))
            yield day, twin
