"""`mmnight train`."""

import itertools
import logging
import time
from collections.abc import Mapping, Sequence
from contextlib import ExitStack
from pathlib import Path
from typing import Any, Literal

from mmnight.apis.chain import Run, plan
from mmnight.apis.result import Result
from mmnight.config.flags import Flags
from mmnight.config.recipe import Recipe
from mmnight.datasets.readers import reading_once
from mmnight.engine.checkpoints import resume_checkpoints
from mmnight.engine.failures import explained
from mmnight.engine.identity import run_length
from mmnight.engine.machine import log_machine, tune_process
from mmnight.engine.ranks import joined, on_first_rank
from mmnight.engine.run_folder import BusyError
from mmnight.engine.runner import build_runner

_SECONDS_BETWEEN_LOOKS = 2
log = logging.getLogger(__name__)


def train(
    config: str | Path,
    *,
    source: str | Path | None = None,
    targets: Sequence[str | Path] = (),
    classes: str | Path | None = None,
    target_val: str | Path | None = None,
    preset: str | None = None,
    from_checkpoint: str | Path | None = None,
    model: str | Path | None = None,
    work_dir: str | Path | None = None,
    resume: bool = False,
    dry_run: bool = False,
    iters: int | None = None,
    seed: int | None = None,
    precision: str | None = None,
    accumulate: int | None = None,
    cfg_options: Mapping[str, Any] | None = None,
) -> Result:
    """Train a config, and first whatever it starts from that is not trained yet. Then score every domain.

    Under torchrun, every rank makes the same call.

    Args:
        config: A path, or the name of a shipped config.
        targets: Each is PATH or NAME=PATH.
        classes: A YAML class map for the last target.
        target_val: A labelled data set, whose validation split becomes the last target's.
        from_checkpoint: Weights to start from, in place of the config's parent run.
        model: Their MMDetection config, whose detector and input size replace the config's own.
        work_dir: By default `work_dirs/<config>[-<preset>][-seed<N>]`. Parents become its siblings.
        resume: Continue an unfinished run anywhere in the chain, accept a finished one, or make either longer.
        dry_run: Check everything, fetch weights and index labels, but write no run.
        iters: Scale this run's whole schedule to so many iterations. Its parents keep theirs.
        accumulate: Put each batch through in this many parts, to fit a small GPU.
        cfg_options: Dotted config keys and their values.

    Raises:
        UserError: For a mistake in the arguments, the config or the data.
        KeyboardInterrupt: After saving, on SIGTERM or Ctrl-C.
    """
    flags = Flags(
        source=source,
        targets=targets,
        classes=classes,
        preset=preset,
        model=model,
        options=cfg_options or {},
        target_val=target_val,
        iters=iters,
        seed=seed,
        precision=precision,
        accumulate=accumulate,
    )
    tune_process()
    with joined(), reading_once():
        while True:
            runs = on_first_rank(lambda: _plan(config, flags, work_dir, from_checkpoint, resume))
            if dry_run or all(_train(run, is_parent=run is not runs[-1]) for run in runs):
                break
        last = runs[-1]
        return on_first_rank(lambda: Result(last.folder.path, last.folder.metrics() if last.finished else None))


def _plan(
    config: str | Path, flags: Flags, work_dir: str | Path | None, checkpoint: str | Path | None, resume: bool
) -> list[Run]:
    recipe = Recipe.load(config, flags)
    folder = Path(work_dir or recipe.values.get('work_dir') or f'work_dirs/{recipe.run_name}').expanduser()
    runs = plan(recipe, folder, checkpoint, resume or recipe.values['resume'])
    log_machine(runs[-1].config)
    if flags.target_val and runs[-1].finished:
        log.info('A finished run keeps its scores. `mmnight report --target-val` scores it on new labels.')
    if flags.model:
        kind, optimizer = runs[-1].config['model']['type'], runs[-1].config['optim_wrapper']['optimizer']
        size = 'x'.join(map(str, recipe.values['pipeline']['size']))
        log.info('Detector: %s at %s, with %s at a rate of %.2g.', kind, size, optimizer['type'], optimizer['lr'])
    for line in dict.fromkeys(line for run in runs for line in run.data):
        log.info('%s', line)
    for number, run in enumerate(runs, start=1):
        log.info('Run %d of %d: %s (%s)', number, len(runs), run.folder.path, _state(run))
    return runs


def _state(run: Run) -> str:
    if run.finished:
        return 'finished'
    if saved := resume_checkpoints(run.folder.path):
        return f'to resume from {saved[-1].name}'
    key, length = run_length(run.config)
    return f'{length} {"epochs" if key == "max_epochs" else "iterations"} to train'


def _train(run: Run, is_parent: bool) -> bool:
    """False if another job has taken a parent's folder for a different run, so that the chain needs a new plan."""
    with ExitStack() as lock, explained(run.folder.path):
        for attempt in itertools.count():
            if (turn := on_first_rank(lambda: _take_folder(run, is_parent, lock))) != 'wait':
                break
            if attempt == 0:
                log.info('Waiting for the job that is training %s', run.folder.path)
            time.sleep(_SECONDS_BETWEEN_LOOKS)
        if turn == 'train':
            log.info('Training %s', run.folder.path)
            start = time.monotonic()
            resume = on_first_rank(lambda: run.folder.started)
            runner = build_runner(dict(run.config, work_dir=str(run.folder.path), resume=resume))
            for line in run.data:
                runner.logger.info(line)
            runner.train()
            log.info('Finished %s in %.1f minutes', run.folder.path, (time.monotonic() - start) / 60)
    return turn != 'taken'


def _take_folder(run: Run, is_parent: bool, lock: ExitStack) -> Literal['train', 'finished', 'wait', 'taken']:
    def settled() -> Literal['finished', 'taken'] | None:
        if is_parent and run.folder.identity() not in (None, run.identity):
            return 'taken'
        return 'finished' if run.finished else None

    if turn := settled():
        return turn
    try:
        lock.enter_context(run.folder.locked())
    except BusyError:
        if is_parent:
            return 'wait'
        raise
    if turn := settled():  # another job came first
        return turn
    run.folder.require_usable(run.identity, resume=True)
    run.folder.claim(run.identity)
    return 'train'
