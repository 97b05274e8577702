"""MMEngine's runner, with strict loading, safe checkpoints and a quiet start."""

import copy
import logging
import uuid
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from mmengine import dist
from mmengine.logging import MMLogger
from mmengine.model import revert_sync_batchnorm
from mmengine.registry import RUNNERS
from mmengine.runner import Runner
from mmengine.utils import import_modules_from_strings
from mmengine.visualization import Visualizer
from torch import nn

from mmnight.config.files import allow_imports_from_here
from mmnight.config.text import PlainConfig
from mmnight.engine.checkpoints import detector_checkpoint, open_checkpoint, resume_checkpoints, save_checkpoint
from mmnight.engine.domain_looks import updated_statistics, with_this_view
from mmnight.engine.failures import require_finite
from mmnight.engine.history import History
from mmnight.engine.identity import run_length
from mmnight.engine.placing import placed
from mmnight.engine.precision import default_device
from mmnight.engine.ranks import on_first_rank
from mmnight.engine.replicas import detector_of, replicated
from mmnight.errors import UserError
from mmnight.evaluation.metric import DomainMetric
from mmnight.models.adapters import without_residuals
from mmnight.models.building import build_model, learning_domains, own_domains, with_new_parts
from mmnight.models.domain_heads import DomainHeadRoIHead
from mmnight.models.fast.folding import fold_norms
from mmnight.models.pretrained import load_pretrained, split_pretrained
from mmnight.models.router import Router, Statistics, lacking, stored_statistics
from mmnight.models.weights import load_weights
from mmnight.storage import write_bytes


@RUNNERS.register_module()
class DomainRunner(Runner):
    """`resume=True` continues from the work dir's last checkpoint, and starts from `load_from` if it has none."""

    _has_loaded: bool

    def __init__(self, **kwargs: Any) -> None:
        # Loggers and scopes are global by name, and MMEngine's names repeat when two runs start within a second.
        name = '_'.join(filter(None, [kwargs.get('experiment_name'), uuid.uuid4().hex[:4]]))
        self._statistics: dict[str, Statistics] = {}
        self._history = History()
        launcher = 'pytorch' if dist.get_world_size() > 1 else 'none'
        super().__init__(**dict(kwargs, experiment_name=name, launcher=launcher))

    def build_logger(self, log_level: int | str = 'INFO', log_file: str | None = None, **kwargs: Any) -> MMLogger:
        """The log file gets everything. The console skips the pages of settings that open it."""
        logger = super().build_logger('INFO', log_file, **kwargs)
        self._console, self._console_level = logger.handlers[0], log_level
        self._console.setLevel(logging.ERROR)
        return logger

    def build_visualizer(self, visualizer: Mapping[str, Any]) -> Visualizer:
        """Visualizers are global by name too: a shared one would send a chain's scalars to its first run."""
        return super().build_visualizer(dict(visualizer, name=self.experiment_name))

    @dist.master_only
    def dump_config(self) -> None:
        write_bytes(Path(self.work_dir, 'config.py'), self.cfg.pretty_text.encode())

    def build_model(self, model: Mapping[str, Any]) -> nn.Module:
        self._pretrained, detector = split_pretrained(model)[1], build_model(model)
        synced = self.distributed and default_device() == 'cuda'
        detector = nn.SyncBatchNorm.convert_sync_batchnorm(detector) if synced else revert_sync_batchnorm(detector)
        if not self.cfg.get('efficient_conv_bn_eval'):  # MMEngine's way to the same end
            fold_norms(detector)
        return placed(detector)

    def wrap_model(self, model_wrapper_cfg: Any, model: nn.Module) -> nn.Module:
        head = getattr(model, 'roi_head', None)
        may_idle = isinstance(head, DomainHeadRoIHead) and head.may_idle(learning_domains(self.cfg))
        return replicated(model, find_unused_parameters=self.cfg.get('find_unused_parameters', may_idle))

    def scale_lr(self, optim_wrapper: Any, auto_scale_lr: Mapping[str, Any] | None = None) -> None:
        """MMEngine takes the batch size for one rank's."""
        if auto_scale_lr and auto_scale_lr.get('enable'):
            base = auto_scale_lr['base_batch_size'] * self.world_size
            super().scale_lr(optim_wrapper, dict(auto_scale_lr, base_batch_size=base))

    def load_or_resume(self) -> None:
        self._console.setLevel(self._console_level)
        if self._has_loaded:
            return
        if self._resume and (saved := on_first_rank(lambda: resume_checkpoints(self.work_dir))):
            self.resume(str(saved[-1]))
        elif self._load_from is not None:
            self.load_checkpoint(self._load_from)
        elif self._pretrained is not None:
            load_pretrained(detector_of(self), self._pretrained)
        self._has_loaded = True

    def load_checkpoint(self, filename: str) -> dict[str, Any]:
        checkpoint = open_checkpoint(filename)
        self.call_hook('after_load_checkpoint', checkpoint=checkpoint)
        detector = detector_of(self)
        load_weights(detector, with_new_parts(detector, checkpoint['state_dict'])[0], filename)
        self.metric.start = checkpoint['meta'].get('start_scores', {})
        self._statistics, self._history = stored_statistics(checkpoint['meta']), History.of(checkpoint['meta'])
        return checkpoint

    def resume(self, filename: str) -> None:
        checkpoint = self.load_checkpoint(filename)
        self.train_loop.iter = checkpoint['meta']['iter']
        if run_length(checkpoint['meta']['config']) == run_length(self.cfg):
            for scheduler, state in zip(self.param_schedulers or [], checkpoint['param_schedulers'], strict=True):
                scheduler.load_state_dict(state)
        else:
            self._follow_new_schedule(checkpoint['optimizer'])
        self.optim_wrapper.load_state_dict(checkpoint['optimizer'])
        self.logger.info(f'Resumed at iteration {self.iter} from {filename}')

    def save_checkpoint(self, out_dir: str, filename: str, **_stock_options: Any) -> None:
        """Save all that resuming needs, from within `after_train_iter`."""
        checkpoint = self._detector_checkpoint()
        require_finite(checkpoint['state_dict'], self.iter + 1)
        checkpoint['meta']['iter'] = self.iter + 1
        checkpoint['optimizer'] = self.optim_wrapper.state_dict()
        checkpoint['param_schedulers'] = [scheduler.state_dict() for scheduler in self.param_schedulers or []]
        self.call_hook('before_save_checkpoint', checkpoint=checkpoint)
        save_checkpoint(checkpoint, Path(out_dir, filename))

    def train(self) -> nn.Module:
        """Train, score, and leave a finished run."""
        super().train()
        on_first_rank(self._save_model)
        on_first_rank(lambda: self.metric.save(Path(self.work_dir)))
        return self.model

    def test(self) -> dict[str, float]:
        """Score `load_from` exactly as training scores its last weights."""
        logged = self.val()
        self.require_class_order()
        on_first_rank(lambda: self.metric.save(Path(self.work_dir)))
        return logged

    def require_class_order(self) -> None:
        """Stop if the last detections show that a stock checkpoint's class names are in the wrong order."""
        if self.cfg.train_cfg.get('check_classes') and (doubt := on_first_rank(self.metric.doubt_class_order)):
            raise UserError(doubt)

    def note_training_frames(self) -> None:
        """Once the starting weights are loaded. Every checkpoint then knows these frames too."""
        self._history = on_first_rank(lambda: self._history.after(self.cfg.to_dict()))

    def take_statistics(self) -> None:
        """Of the domains that were trained, for routing. They are saved with the weights."""
        arguments = detector_of(self), self.cfg, self.val_dataloader.dataset.pipeline, self._statistics
        self._statistics = on_first_rank(lambda: updated_statistics(*arguments))
        domains = own_domains(self.cfg.model)
        if len(domains) > 1 and (names := lacking(domains, self._statistics)):
            self.logger.warning(
                f'model.pth cannot route: it has no statistics of {", ".join(names)}. Give it --domain.'
            )

    def router(self) -> Router | None:
        detector, pipeline = detector_of(self), self.val_dataloader.dataset.pipeline
        return Router.of(detector, own_domains(self.cfg.model), with_this_view(self._statistics, detector, pipeline))

    @property
    def metric(self) -> DomainMetric:
        return self.val_evaluator.metrics[0]

    def _follow_new_schedule(self, saved: dict[str, Any]) -> None:
        """Step the schedulers to where the run stands, and put their rates into the saved optimiser."""
        self.optim_wrapper._global_step = 0  # or they warn that it has taken no step
        for _ in range(self.iter):
            for scheduler in self.param_schedulers or []:
                if not scheduler.by_epoch:
                    scheduler.step()
        saved |= {key: value for key, value in self.optim_wrapper.state_dict().items() if 'param_' in key}

    def _save_model(self) -> None:
        checkpoint = self._detector_checkpoint()
        checkpoint['state_dict'] = without_residuals(checkpoint['state_dict'])
        save_checkpoint(checkpoint, Path(self.work_dir, 'model.pth'))

    def _detector_checkpoint(self) -> dict[str, Any]:
        checkpoint = detector_checkpoint(detector_of(self), self.cfg.to_dict(), self.metric.start, self._statistics)
        checkpoint['meta'] |= self._history.to_meta()
        return checkpoint


def build_runner(config: Mapping[str, Any]) -> DomainRunner:
    allow_imports_from_here()
    import_modules_from_strings(**config.get('custom_imports') or dict(imports=[]))  # only one rank read the file
    return DomainRunner.from_cfg(PlainConfig(copy.deepcopy(dict(config))))
