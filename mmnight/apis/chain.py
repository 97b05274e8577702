"""Planning a config's run, and before it the runs that it starts from."""

from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path

from torch import nn

from mmnight.apis.resolving import Start, resolve
from mmnight.config.merging import Dict
from mmnight.config.recipe import Recipe
from mmnight.engine import data_checks
from mmnight.engine.checkpoints import meta_of
from mmnight.engine.config_checks import check_training
from mmnight.engine.held_out import require_held_out
from mmnight.engine.identity import identity_of
from mmnight.engine.inputs import Input, scored_inputs, training_inputs
from mmnight.engine.run_folder import RunFolder
from mmnight.errors import UserError
from mmnight.models.pretrained import load_pretrained, split_pretrained
from mmnight.storage import digest


@dataclass(frozen=True)
class Run:
    folder: RunFolder
    config: Dict
    identity: Dict
    detector: nn.Module  # with random weights, to check shapes against
    training: list[Input]
    scored: list[Input]

    @cached_property
    def data(self) -> list[str]:
        """A line on each input."""
        return [data_checks.describe(item) for item in self.training + self.scored]


def plan(recipe: Recipe, work_dir: Path, checkpoint: str | Path | None, resume: bool) -> list[Run]:
    """The chain of runs that ends in `work_dir`, first to last, with all that can be checked beforehand checked.

    A parent is any finished sibling of `work_dir` with the right identity, or else a new sibling.
    """
    recipes = _ancestry(recipe, whole=checkpoint is None)
    runs: list[Run] = []
    for stage in recipes:
        parent = runs[-1] if runs else None
        start = checkpoint or stage.values['load_from']
        try:
            run = _check(stage, RunFolder(work_dir), parent, start)
        except UserError as error:
            if stage is recipe:
                raise
            hint = (
                f'That is needed for {stage.path.stem}, which this config starts from; or give its weights with --from.'
            )
            raise UserError(f'{error}\n{hint}') from None
        if stage is not recipe:
            run = replace(run, folder=_folder_for_parent(stage.run_name, run.identity, work_dir))
        if stage is recipe or not run.folder.finished:
            run.folder.require_usable(run.identity, resume)
        runs.append(run)

    require_held_out([i for run in runs for i in run.training], [i for run in runs for i in run.scored])
    started = [place for place, run in enumerate(runs) if run.folder.started]
    runs = runs[max(started, default=0) :]  # a run that has saved its weights no longer needs its parents
    _fetch_pretrained(runs[0])
    return runs


def _ancestry(recipe: Recipe, whole: bool) -> list[Recipe]:
    recipes = [recipe]
    while whole and not recipes[0].values['load_from'] and (parent := recipes[0].parent()):
        if any(parent.path.samefile(child.path) for child in recipes):
            raise UserError(f'{parent.path} starts from itself. Change its start_from.')
        recipes.insert(0, parent)
    return recipes


def _check(recipe: Recipe, folder: RunFolder, parent: Run | None, checkpoint: str | Path | None) -> Run:
    start = Start.open(checkpoint) if checkpoint else None
    if parent is not None:
        start = Start(parent.folder.model, meta_of(parent.config), parent.detector.state_dict())
    config, detector = resolve(recipe, start, training=True)
    training, scored = training_inputs(config), scored_inputs(config)
    check_training(config, detector)
    data_checks.require_scores(scored)
    for item in training + scored:
        data_checks.require_labels_fit_images(item)
    identity = identity_of(config, training, parent.identity if parent else None)
    return Run(folder, config, identity, detector, training, scored)


def _folder_for_parent(name: str, identity: Dict, work_dir: Path) -> RunFolder:
    home = work_dir.parent if work_dir.name not in ('', '..') else work_dir.resolve().parent
    siblings = [RunFolder(path) for path in sorted(home.glob('*')) if path.resolve() != work_dir.resolve()]
    if same := [folder for folder in siblings if folder.identity() == identity]:
        return max(same, key=lambda folder: folder.finished)
    usual = RunFolder(home / name)
    if usual.identity() is None and usual.is_free() and usual.path.resolve() != work_dir.resolve():
        return usual
    return RunFolder(home / f'{name}-{digest(identity)[:8]}')


def _fetch_pretrained(run: Run) -> None:
    """Download and try the pretrained weights, only if training will start from them."""
    pretrained = split_pretrained(run.config['model'])[1]
    if pretrained is not None and run.config['load_from'] is None and not run.folder.started:
        load_pretrained(run.detector, pretrained)
