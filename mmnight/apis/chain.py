"""Planning a config's run, and before it the runs that it starts from."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from torch import nn

from mmnight.apis.resolving import resolve
from mmnight.apis.start import Start
from mmnight.config.merging import Dict
from mmnight.config.recipe import Recipe
from mmnight.engine import data_checks
from mmnight.engine.checkpoints import meta_of, open_checkpoint, resume_checkpoints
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
    data: Sequence[str] = ()  # a line on each input

    @property
    def finished(self) -> bool:
        return self.folder.finished and self.folder.identity() == self.identity


@dataclass(frozen=True)
class _Stage:
    """A run, with what checking it needs."""

    run: Run
    detector: nn.Module  # with random weights, to check shapes against
    training: list[Input]
    scored: list[Input]


def plan(recipe: Recipe, work_dir: Path, checkpoint: str | Path | None, resume: bool) -> list[Run]:
    """The chain of runs that ends in `work_dir`, first to last, with all that can be checked beforehand checked.

    A parent is any sibling of `work_dir` with the right identity, or else a new sibling.
    """
    stages: list[_Stage] = []
    for ancestor in _ancestors(recipe) if checkpoint is None and not recipe.flags.model else []:
        stages.append(_parent_stage(ancestor, stages[-1] if stages else None, work_dir, resume))
    stages.append(_stage(recipe, stages[-1] if stages else None, work_dir, checkpoint))
    stages[-1].run.folder.require_usable(stages[-1].run.identity, resume)
    require_held_out([i for stage in stages for i in stage.training], [i for stage in stages for i in stage.scored])

    started = [place for place, stage in enumerate(stages) if stage.run.folder.started]
    stages = stages[max(started, default=0) :]  # a run that has saved its weights no longer needs its parents
    _try_first_weights(stages[0])
    inputs = [[] if stage.run.finished else stage.training + stage.scored for stage in stages]
    data_checks.require_labels_fit_images([item for own in inputs for item in own])
    return [
        replace(stage.run, data=[*map(data_checks.describe, own), *data_checks.describe_synthesis(stage.run.config)])
        for stage, own in zip(stages, inputs, strict=True)
    ]


def _ancestors(recipe: Recipe) -> list[Recipe]:
    recipes = [recipe]
    while not recipes[0].values['load_from'] and (parent := recipes[0].parent()):
        if any(parent.path.samefile(child.path) for child in recipes):
            raise UserError(f'{parent.path} starts from itself. Change its start_from.')
        recipes.insert(0, parent)
    return recipes[:-1]


def _stage(recipe: Recipe, parent: _Stage | None, work_dir: Path, checkpoint: str | Path | None = None) -> _Stage:
    checkpoint = checkpoint or recipe.values['load_from']
    start = Start.open(checkpoint) if checkpoint else None
    if parent is not None:
        start = Start(parent.run.folder.model, meta_of(parent.run.config), parent.detector.state_dict())
    config, detector = resolve(recipe, start, training=True)
    training, scored = training_inputs(config), scored_inputs(config)
    check_training(config, detector)
    data_checks.require_scores(scored)
    identity = identity_of(config, training, parent.run.identity if parent else None)
    return _Stage(Run(RunFolder(work_dir), config, identity), detector, training, scored)


def _parent_stage(recipe: Recipe, parent: _Stage | None, child_dir: Path, resume: bool) -> _Stage:
    try:
        stage = _stage(recipe, parent, child_dir)
    except UserError as error:
        origin = f'This came up in {recipe.path.stem}, which is trained first unless --from gives its weights.'
        raise UserError(f'{error}\n{origin}') from None
    folder = _folder_for_parent(recipe.run_name, stage.run.identity, child_dir)
    folder.require_usable(stage.run.identity, resume or folder.finished or (folder.started and folder.busy))
    return replace(stage, run=replace(stage.run, folder=folder))


def _folder_for_parent(name: str, identity: Dict, work_dir: Path) -> RunFolder:
    home = work_dir.parent if work_dir.name not in ('', '..') else work_dir.resolve().parent
    siblings = [RunFolder(path) for path in sorted(home.glob('*')) if path.resolve() != work_dir.resolve()]
    if same := [folder for folder in siblings if folder.identity() == identity and not folder.lengthened]:
        return max(same, key=lambda folder: folder.finished)
    usual = RunFolder(home / name)
    if usual.is_free() and usual.identity() is None and usual.path.resolve() != work_dir.resolve():
        return usual
    return RunFolder(home / f'{name}-{digest(identity)[:8]}')


def _try_first_weights(stage: _Stage) -> None:
    """Open the weights that the chain will go on from. Pretrained ones are downloaded only if it is those."""
    run, pretrained = stage.run, split_pretrained(stage.run.config['model'])[1]
    if run.folder.started:
        file = run.folder.model if run.finished else resume_checkpoints(run.folder.path)[-1]
        try:
            open_checkpoint(file)
        except UserError as error:
            if file.exists():  # else the job that trains there has just replaced it
                raise UserError(f'{error}\nWithout that file, --resume goes on from the one before it.') from None
    elif pretrained is not None and run.config['load_from'] is None:
        load_pretrained(stage.detector, pretrained)
