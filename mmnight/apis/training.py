"""`mmnight train`."""

import logging
import time
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from mmnight.apis.chain import Run, plan
from mmnight.apis.result import Result
from mmnight.config.flags import Flags
from mmnight.config.recipe import Recipe
from mmnight.engine.checkpoints import resume_checkpoints
from mmnight.engine.machine import log_machine
from mmnight.engine.runner import build_runner

log = logging.getLogger(__name__)


def train(
    config: str | Path,
    *,
    source: str | Path | None = None,
    targets: Sequence[str | Path] = (),
    classes: str | Path | None = None,
    preset: str | None = None,
    from_checkpoint: str | Path | None = None,
    work_dir: str | Path | None = None,
    resume: bool = False,
    dry_run: bool = False,
    seed: int | None = None,
    precision: str | None = None,
    cfg_options: Mapping[str, Any] | None = None,
) -> Result:
    """Train a config, and first whatever it starts from that is not trained yet. Then score every domain.

    Args:
        config: A path, or the name of a shipped config.
        targets: Each is PATH or NAME=PATH.
        classes: A YAML class map for the last target.
        from_checkpoint: Weights to start from, in place of the config's parent run.
        work_dir: By default `work_dirs/<config>[-<preset>][-seed<N>]`. Parents become its siblings.
        resume: Continue an unfinished run anywhere in the chain, and accept a finished one.
        dry_run: Check everything, fetch weights and index labels, but write no run.
        cfg_options: Dotted config keys and their values.

    Raises:
        UserError: For a mistake in the arguments, the config or the data.
    """
    recipe = Recipe.load(config, Flags(source, targets, classes, preset, seed, precision, cfg_options or {}))
    folder = Path(work_dir or recipe.values.get('work_dir') or f'work_dirs/{recipe.run_name}').expanduser()
    resume = resume or recipe.values['resume']
    runs = plan(recipe, folder, from_checkpoint, resume)

    log_machine(runs[-1].config)
    for line in dict.fromkeys(line for run in runs if not run.folder.finished for line in run.data):
        log.info('%s', line)
    for number, run in enumerate(runs, start=1):
        log.info('Run %d of %d: %s (%s)', number, len(runs), run.folder.path, _state(run))

    for run in runs:
        if not dry_run and not run.folder.finished:
            _train(run, is_parent=run is not runs[-1])
    return Result(folder, runs[-1].folder.metrics() if runs[-1].folder.finished else None)


def _state(run: Run) -> str:
    if run.folder.finished:
        return 'finished'
    if saved := resume_checkpoints(run.folder.path):
        return f'to resume from {saved[-1].name}'
    loop = run.config['train_cfg']
    return (
        f'{loop["max_epochs"]} epochs to train'
        if loop['max_iters'] is None
        else f'{loop["max_iters"]} iterations to train'
    )


def _train(run: Run, is_parent: bool) -> None:
    with run.folder.locked(wait=is_parent):
        run.folder.require_usable(run.identity, resume=True)  # another job may have come first
        if run.folder.finished:
            return
        log.info('Training %s', run.folder.path)
        start = time.monotonic()
        run.folder.claim(run.identity)
        resume = bool(resume_checkpoints(run.folder.path))
        runner = build_runner(dict(run.config, work_dir=str(run.folder.path), resume=resume))
        for line in run.data:
            runner.logger.info(line)
        runner.train()
        log.info('Finished %s in %.1f minutes', run.folder.path, (time.monotonic() - start) / 60)
