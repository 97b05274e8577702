"""`mmnight preview`."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from mmnight.apis.resolving import resolve
from mmnight.apis.start import Start
from mmnight.config.flags import Flags
from mmnight.config.recipe import Recipe
from mmnight.datasets.readers import reading_once
from mmnight.engine.preview import training_rows
from mmnight.errors import UserError
from mmnight.storage import first_free, new_file
from mmnight.visualization.drawing import contact_sheet
from mmnight.visualization.files import save_picture


@reading_once()
def preview(
    config: str | Path,
    *,
    source: str | Path | None = None,
    targets: Sequence[str | Path] = (),
    classes: str | Path | None = None,
    preset: str | None = None,
    from_checkpoint: str | Path | None = None,
    model: str | Path | None = None,
    out: str | Path | None = None,
    samples: int = 4,
    seed: int | None = None,
    cfg_options: Mapping[str, Any] | None = None,
) -> Path:
    """Draw a contact sheet of a config's training inputs. It downloads nothing, and needs weights only with a `model`.

    Args:
        out: A new picture. By default the first free `work_dirs/<config>[-<preset>]-preview[<N>].jpg`.
        samples: The number of pictures in a row.

    The other arguments are as for `train`.
    """
    recipe = Recipe.load(
        config,
        Flags(
            source=source,
            targets=targets,
            classes=classes,
            preset=preset,
            model=model,
            options=cfg_options or {},
            seed=seed,
        ),
    )
    path = (
        new_file(out, '.jpg', '.jpeg', '.png') if out else first_free(Path(f'work_dirs/{recipe.run_name}-preview.jpg'))
    )
    if samples < 1:
        raise UserError(f'--samples must be 1 or more, not {samples}.')
    plain, _ = resolve(recipe, Start.open(from_checkpoint) if from_checkpoint else None, training=True)
    save_picture(path, contact_sheet(training_rows(plain, samples)))
    return path
