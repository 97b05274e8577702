"""`mmnight test`."""

import logging
from collections.abc import Mapping, Sequence
from contextlib import ExitStack
from pathlib import Path
from typing import Any

from mmnight.apis.resolving import resolve
from mmnight.apis.result import Result
from mmnight.apis.start import Start
from mmnight.config.flags import Flags
from mmnight.config.merging import Dict
from mmnight.config.recipe import Recipe
from mmnight.datasets.readers import reading_once
from mmnight.engine import data_checks
from mmnight.engine.failures import explained
from mmnight.engine.history import History
from mmnight.engine.inputs import scored_inputs
from mmnight.engine.leaks import without_trained_frames
from mmnight.engine.machine import log_machine, tune_process
from mmnight.engine.ranks import joined, on_first_rank
from mmnight.engine.run_folder import RunFolder
from mmnight.engine.runner import build_runner
from mmnight.errors import UserError
from mmnight.storage import first_free, new_file, require_empty
from mmnight.visualization.frames import draw_frames

log = logging.getLogger(__name__)


def test(
    config: str | Path,
    checkpoint: str | Path,
    *,
    source: str | Path | None = None,
    targets: Sequence[str | Path] = (),
    classes: str | Path | None = None,
    target_val: str | Path | None = None,
    preset: str | None = None,
    model: str | Path | None = None,
    work_dir: str | Path | None = None,
    precision: str | None = None,
    cfg_options: Mapping[str, Any] | None = None,
    out: str | Path | None = None,
    show_dir: str | Path | None = None,
) -> Result:
    """Score a checkpoint on each of a config's domains. It needs no training data.

    Args:
        work_dir: Where scores and predictions go. By default the first free
            `work_dirs/<config>[-<preset>]-test[<N>]`.
        out: A `.pkl` file for the predictions as MMDetection's analysis tools read them.
        show_dir: A new or empty folder in which to draw each scored frame, under its domain's name.

    The other arguments are as for `train`.
    """
    flags = Flags(
        source=source,
        targets=targets,
        classes=classes,
        preset=preset,
        model=model,
        options=cfg_options or {},
        target_val=target_val,
        precision=precision,
    )
    drawings = Path(show_dir).expanduser() if show_dir else None

    def prepare(lock: ExitStack) -> tuple[Dict, RunFolder]:
        recipe = Recipe.load(config, flags)
        plain = _checked_config(recipe, checkpoint, out)
        if drawings is not None:
            require_empty(drawings, '--show-dir')
        usual = Path(f'work_dirs/{recipe.run_name}-test')
        folder = RunFolder(Path(work_dir).expanduser() if work_dir else first_free(usual))
        lock.enter_context(folder.locked())
        if not folder.is_free() or folder.identity() is not None:
            raise UserError(f'{folder.path} holds a run or its scores. Give another --work-dir, or none.')
        return plain, folder

    tune_process()
    with joined(), reading_once(), ExitStack() as lock:
        plain, folder = on_first_rank(lambda: prepare(lock))
        with explained(folder.path):
            runner = build_runner(dict(plain, work_dir=str(folder.path)))
            runner.test()
        metrics = on_first_rank(folder.metrics)
    if drawings is not None:
        for name, (truth, found) in runner.metric.detections.items():  # only the first rank has any
            draw_frames(truth, found, drawings / name)
    return Result(folder.path, metrics)


def _checked_config(recipe: Recipe, checkpoint: str | Path, out: str | Path | None) -> Dict:
    plain, _ = resolve(recipe, start := Start.open(checkpoint), training=False)
    plain.update(val_dataloader=plain['test_dataloader'], val_evaluator=plain['test_evaluator'], resume=False)
    plain = without_trained_frames(plain, History.of(start.meta), start.path, start.scored)
    if out is not None:
        out = new_file(out, '.pkl', '.pickle')
        plain['val_evaluator'] = [plain['val_evaluator'], dict(type='DumpDetResults', out_file_path=str(out))]
    log_machine(plain)
    scored = scored_inputs(plain)
    data_checks.require_scores(scored)
    data_checks.require_labels_fit_images(scored)
    for line in (*map(data_checks.describe, scored), *data_checks.describe_unused(scored)):
        log.info('%s', line)
    return plain
