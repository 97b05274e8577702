"""Planning a config's run, and before it the runs that it starts from."""

import logging
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path

from torch import nn

from mmnight.apis.resolving import resolve
from mmnight.apis.start import Start
from mmnight.config.merging import Dict
from mmnight.config.recipe import Recipe
from mmnight.engine import data_checks, leaks, training_checks
from mmnight.engine.checkpoints import meta_of, open_checkpoint, resume_checkpoints
from mmnight.engine.config_checks import check_training
from mmnight.engine.darkness import with_domains_to_darken
from mmnight.engine.forgetting import require_nothing_forgotten
from mmnight.engine.history import SHARED, History, classes_without_boxes
from mmnight.engine.identity import identity_of
from mmnight.engine.inputs import Input, scored_inputs, training_inputs
from mmnight.engine.run_folder import RunFolder
from mmnight.engine.siblings import folder_for_parent
from mmnight.engine.stale_scores import require_current_scores
from mmnight.errors import UserError
from mmnight.models.pretrained import load_pretrained, split_pretrained
from mmnight.storage import digest, file_digest

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Run:
    folder: RunFolder
    config: Dict
    identity: Dict
    data: Sequence[str] = ()  # a line on each input

    @property
    def finished(self) -> bool:
        return self.folder.finished and self.folder.identity() == self.identity


@dataclass
class _Stage:
    """A run while it is being planned."""

    recipe: Recipe
    start: Start | None
    config: Dict
    detector: nn.Module  # with random weights, to check shapes against
    folder: RunFolder
    history: History = field(default_factory=History)  # of its starting weights
    scored: list[Input] = field(default_factory=list)
    training: list[Input] = field(default_factory=list)
    identity: Dict = field(default_factory=dict)

    @property
    def run(self) -> Run:
        return Run(self.folder, self.config, self.identity)


def plan(recipe: Recipe, work_dir: Path, checkpoint: str | Path | None, resume: bool) -> list[Run]:
    """The chain of runs that ends in `work_dir`, first to last, with all that can be checked beforehand checked.

    A parent is any sibling of `work_dir` with the right identity, or else a new sibling.
    """
    stages: list[_Stage] = []
    for ancestor in _ancestors(recipe) if checkpoint is None and not recipe.flags.model else []:
        with _blaming(ancestor, recipe):
            stages.append(_resolved(ancestor, stages, RunFolder(work_dir.parent / ancestor.run_name)))
    stages.append(last := _resolved(recipe, stages, RunFolder(work_dir), checkpoint))

    for stage in stages:
        with _blaming(stage.recipe, recipe):
            _choose_scored_frames(stage, stages[0])
    for place, stage in enumerate(stages):
        with _blaming(stage.recipe, recipe):
            _choose_training_frames(stage, stages[place:])
    for parent, stage in zip([None, *stages], stages, strict=False):
        _identify(stage, parent, last.folder, is_parent=stage is not last, resume=resume)

    started = [place for place, stage in enumerate(stages) if stage.folder.started]
    stages = stages[max(started, default=0) :]  # a run that has saved its weights no longer needs its parents
    _try_first_weights(stages[0])
    if last.run.finished:
        require_current_scores(last.folder, last.config, last.scored)
    return [_checked(stage) for stage in stages]


def _ancestors(recipe: Recipe) -> list[Recipe]:
    recipes = [recipe]
    while not recipes[0].values['load_from'] and (parent := recipes[0].parent()):
        if any(parent.path.samefile(child.path) for child in recipes):
            raise UserError(f'{parent.path} starts from itself. Change its start_from.')
        recipes.insert(0, parent)
    return recipes[:-1]


@contextmanager
def _blaming(recipe: Recipe, asked_for: Recipe) -> Iterator[None]:
    try:
        yield
    except UserError as error:
        if recipe is asked_for:
            raise
        origin = f'This came up in {recipe.path.stem}, which is trained first unless --from gives its weights.'
        raise UserError(f'{error}\n{origin}') from None


def _resolved(
    recipe: Recipe, parents: Sequence[_Stage], folder: RunFolder, checkpoint: str | Path | None = None
) -> _Stage:
    load_from = recipe.values['load_from']
    if load_from and not checkpoint and _is_saved_config(recipe, folder):  # its starting weights may be gone
        config, detector = resolve(recipe, Start.open(folder.latest_weights), training=True)
        return _Stage(recipe, None, dict(config, load_from=load_from), detector, folder)
    start: Start | None
    if parents:
        start = Start(parents[-1].folder.model, meta_of(parents[-1].config), parents[-1].detector.state_dict())
    else:
        start = Start.open(path) if (path := checkpoint or load_from) else None
    config, detector = resolve(recipe, start, training=True)
    return _Stage(recipe, start, config, detector, folder, History.of(start.meta) if start else History())


def _is_saved_config(recipe: Recipe, folder: RunFolder) -> bool:
    return folder.started and recipe.path.resolve() == (folder.path / 'config.py').resolve()


def _choose_scored_frames(stage: _Stage, first: _Stage) -> None:
    stage.config = leaks.training_on_every_frame(stage.config)
    for earlier in (stage.folder, *([RunFolder(first.start.path.parent)] if first.start else [])):
        if earlier.predates_fingerprints and earlier.started:
            stage.config = leaks.holding_out_only(stage.config, earlier.held_out())
    if first.start is not None:
        stage.config = leaks.without_trained_frames(stage.config, first.history, first.start.path, first.start.scored)
    stage.scored = scored_inputs(stage.config)


def _choose_training_frames(stage: _Stage, with_later: Sequence[_Stage]) -> None:
    """A parent also stays clear of what its descendants are scored on."""
    scored = {repr(item.domain): item for each in with_later for item in each.scored}
    config = leaks.without_scored_frames(stage.config, list(scored.values()))
    stage.training = training_inputs(config)
    stage.config = with_domains_to_darken(config, stage.training, stage.scored)
    check_training(stage.config, stage.detector)
    data_checks.require_scores(stage.scored)


def _identify(stage: _Stage, parent: _Stage | None, work_dir: RunFolder, is_parent: bool, resume: bool) -> None:
    """Give the stage its identity and its folder, and refuse a folder that holds anything else."""
    if parent is not None:
        stage.config['load_from'] = str(parent.folder.model)
        untaught = {**parent.history.untaught, **classes_without_boxes(parent.config, parent.training)}
        stage.history = History(untaught=untaught)
    identity = identity_of(stage.config, stage.training, parent.identity if parent else None)
    if is_parent:
        stage.folder = folder_for_parent(stage.recipe.run_name, identity, work_dir)
        resume = resume or stage.folder.finished or (stage.folder.started and stage.folder.busy)
    stage.identity = stage.folder.as_recorded(identity, _names_of_starting_weights(stage))
    stage.folder.require_usable(stage.identity, resume)
    if stage.identity['training data'] != identity['training data']:
        stage.config['frames_changed'] = True  # for a hook that remembers frames by their places
        message = "%s was begun by mmnight 0.5.0, on other frames than today's rules give. %s"
        log.warning(
            message, stage.folder.path, 'It stays as it is.' if stage.run.finished else 'It goes on with these.'
        )


def _names_of_starting_weights(stage: _Stage) -> list[str]:
    """A chain identifies them by their run, and `--from` by their bytes. A run's saved config means its own."""
    if not (stage.folder.started and stage.config['load_from']):
        return []
    if _is_saved_config(stage.recipe, stage.folder) and stage.start is None:
        return [(stage.folder.identity() or {}).get('starting weights', '')]
    file = Path(stage.config['load_from']).expanduser()
    maker = RunFolder(file.parent)
    return [file_digest(file), digest(maker.identity())][: 1 + (file == maker.model)] if file.is_file() else []


def _try_first_weights(stage: _Stage) -> None:
    """Open the weights that the chain will go on from. Pretrained ones are downloaded only if it is those."""
    pretrained = split_pretrained(stage.config['model'])[1]
    if stage.folder.started:
        file = stage.folder.model if stage.run.finished else resume_checkpoints(stage.folder.path)[-1]
        try:
            open_checkpoint(file)
        except UserError as error:
            if file.exists():  # else the job that trains there has just replaced it
                raise UserError(f'{error}\nWithout that file, --resume goes on from the one before it.') from None
    elif pretrained is not None and stage.config['load_from'] is None:
        load_pretrained(stage.detector, pretrained)


def _checked(stage: _Stage) -> Run:
    """The checks that only a run with training ahead of it needs."""
    if stage.run.finished:
        return stage.run
    config, inputs = stage.config, stage.training + stage.scored
    data_checks.require_labels_fit_images(inputs)
    if not stage.folder.started:
        training_checks.require_time_to_act(config, stage.training)
        training_checks.require_one_scale(config)
        if stage.start is not None:
            _require_classes_kept(stage, stage.start)
    lines = [*map(data_checks.describe, inputs), *data_checks.describe_unused(inputs)]
    lines += data_checks.describe_synthesis(config)
    return Run(
        stage.folder, config, stage.identity, [*lines, *data_checks.describe_drives(stage.training, stage.scored)]
    )


def _require_classes_kept(stage: _Stage, start: Start) -> None:
    """Without a history, it is unknown which classes the weights have learnt. A checkpoint of 0.5.0 lists whatever
    its data set did. A stock one gets the same benefit of the doubt only where a score would show the loss.
    """
    heads, doubtful = {SHARED: start.classes, **start.added_heads}, list[str]()
    if not stage.history.untaught and start.config is not None:
        doubtful = [name for classes in heads.values() for name in classes]
    elif not stage.history.untaught:
        doubtful = [name for item in stage.scored for name in item.frames.box_counts()]
    require_nothing_forgotten(stage.config, stage.training, start.path, heads, stage.history, doubtful)
