"""`mmnight detect`, and the `Detector` behind it."""

import errno
import logging
from collections.abc import Sequence
from pathlib import Path

from mmnight.deploy.detector import Detector
from mmnight.deploy.job import Detected, Job
from mmnight.deploy.paths import Inputs
from mmnight.engine.precision import default_device
from mmnight.errors import UserError
from mmnight.storage import first_free, require_empty
from mmnight.visualization.drawing import LEAST_SCORE_DRAWN

_NO_ROOM = (errno.ENOSPC, errno.EDQUOT, errno.EFBIG)
log = logging.getLogger(__name__)


def detect(
    checkpoint: str | Path,
    inputs: str | Path | Sequence[str | Path],
    *,
    domain: str | None = None,
    out: str | Path | None = None,
    stride: int = 1,
    min_score: float | None = None,
    draw: bool = True,
    precision: str | None = None,
    batch_size: int | None = None,
) -> Detected:
    """Detect in images, videos and folders of them. A file that cannot be read is listed in the result.

    Args:
        out: A new or empty folder. By default the first free `work_dirs/detect[<N>]`.
        stride: Take every so many frames of a video.
        min_score: By default the JSON keeps all that `test` would score, and boxes are drawn from 0.3.
        draw: False writes only the JSON.

    The other arguments are as for `Detector`.
    """
    if stride < 1:
        raise UserError(f'--stride must be 1 or more, not {stride}.')
    folder = Path(out).expanduser() if out else first_free(Path('work_dirs/detect'))
    require_empty(folder, '--out')
    files = Inputs([inputs] if isinstance(inputs, str | Path) else inputs)
    detector = Detector(
        checkpoint, domain=domain, precision=precision or 'auto', min_score=min_score, batch_size=batch_size
    )
    log.info('Device: %s. Precision: %s. Writing to %s', default_device().upper(), detector.precision, folder)
    if others := files.others():
        listing = ', '.join(f'{count} {suffix}' for suffix, count in others.most_common(8))
        log.warning('Passing over files that are not named like images or videos: %s.', listing)
    if files.drawn:
        log.warning(
            'Passing over %d of the videos, which mmnight drew, such as %s.', len(files.drawn), min(files.drawn)
        )
    drawn_from = LEAST_SCORE_DRAWN if min_score is None else min_score
    try:
        return Job(detector, files, folder, stride, drawn_from if draw else None).run()
    except OSError as error:
        if error.errno not in _NO_ROOM:
            raise
        raise UserError(
            f'{folder} can take no more: {error.strerror}. The results so far are kept. '
            'Make room or give another --out; --no-draw needs less.'
        ) from None
