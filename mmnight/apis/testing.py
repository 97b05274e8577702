"""`mmnight test`."""

import itertools
import logging
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from mmnight.apis.resolving import Start, resolve
from mmnight.apis.result import Result
from mmnight.config.flags import Flags
from mmnight.config.recipe import Recipe
from mmnight.engine import data_checks
from mmnight.engine.inputs import scored_inputs
from mmnight.engine.machine import log_machine
from mmnight.engine.run_folder import RunFolder
from mmnight.engine.runner import build_runner
from mmnight.errors import UserError

log = logging.getLogger(__name__)


def test(
    config: str | Path,
    checkpoint: str | Path,
    *,
    source: str | Path | None = None,
    targets: Sequence[str | Path] = (),
    classes: str | Path | None = None,
    preset: str | None = None,
    work_dir: str | Path | None = None,
    precision: str | None = None,
    cfg_options: Mapping[str, Any] | None = None,
    out: str | Path | None = None,
) -> Result:
    """Score a checkpoint on each of a config's domains. It needs no training data.

    Args:
        work_dir: Where scores and predictions go. By default the first free
            `work_dirs/<config>[-<preset>]-test[<N>]`.
        out: A `.pkl` file for the predictions as MMDetection's analysis tools read them.

    The other arguments are as for `train`.
    """
    recipe = Recipe.load(config, Flags(source, targets, classes, preset, None, precision, cfg_options or {}))
    plain, _ = resolve(recipe, Start.open(checkpoint), training=False)
    plain.update(val_dataloader=plain['test_dataloader'], val_evaluator=plain['test_evaluator'], resume=False)
    if out is not None:
        if Path(out).exists() or Path(out).suffix not in ('.pkl', '.pickle'):
            raise UserError(f'--out needs the name of a new .pkl file, not {out}.')
        plain['val_evaluator'] = [plain['val_evaluator'], dict(type='DumpDetResults', out_file_path=str(out))]

    log_machine(plain)
    scored = scored_inputs(plain)
    data_checks.require_scores(scored)
    for item in scored:
        data_checks.require_labels_fit_images(item)
        log.info('%s', data_checks.describe(item))

    folder = RunFolder(Path(work_dir).expanduser()) if work_dir else _first_free(f'work_dirs/{recipe.run_name}-test')
    with folder.locked(wait=False):
        if not folder.is_free() or folder.identity() is not None:
            raise UserError(f'{folder.path} holds a run or its scores. Give another --work-dir, or none.')
        build_runner(dict(plain, work_dir=str(folder.path))).test()
    return Result(folder.path, folder.metrics())


def _first_free(name: str) -> RunFolder:
    paths = (Path(f'{name}{number if number > 1 else ""}') for number in itertools.count(1))
    return RunFolder(next(path for path in paths if not path.exists()))
