"""A run's folder: whose it is, how far it got, and who is writing to it."""

import json
import shutil
from collections.abc import Collection, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from filelock import FileLock, Timeout

from mmnight import __version__
from mmnight.config.merging import Dict
from mmnight.engine.checkpoints import FORMAT_VERSION, resume_checkpoints
from mmnight.engine.identity import differences, is_longer
from mmnight.errors import UserError
from mmnight.storage import remove_partial_files, write_bytes, write_json

_RESULTS = ('metrics.json', 'model.pth', 'predictions', 'fingerprints')


class BusyError(UserError):
    """A live job holds the folder."""


@dataclass(frozen=True)
class RunFolder:
    path: Path

    @property
    def model(self) -> Path:
        return self.path / 'model.pth'

    @property
    def latest_weights(self) -> Path:
        """Of a run that has started."""
        return (resume_checkpoints(self.path) or [self.model])[-1]

    @property
    def finished(self) -> bool:
        return self.model.is_file() and (self.path / 'metrics.json').is_file()

    @property
    def started(self) -> bool:
        return self.finished or bool(resume_checkpoints(self.path))

    @property
    def lengthened(self) -> bool:
        """Such a run may have followed another schedule at first than the one in its identity."""
        return self._record().get('lengthened', False)

    @property
    def busy(self) -> bool:
        try:
            with self.locked():
                return False
        except BusyError:
            return True

    def metrics(self) -> dict[str, Any]:
        return json.loads((self.path / 'metrics.json').read_bytes())

    def held_out(self) -> dict[str, list[str]]:
        """The names of the unlabelled frames that it, or its starting weights, detected in; by domain."""
        files = (
            file for folder in (self.path / 'start', self.path) for file in folder.glob('predictions/*.frames.json')
        )
        return {file.name.partition('.')[0]: list(json.loads(file.read_bytes())) for file in files}

    def identity(self) -> Dict | None:
        """None for any folder that is not a run of ours."""
        return self._record().get('identity')

    @property
    def predates_fingerprints(self) -> bool:
        """True of a run that 0.5.0 began. Today's rules may give it other frames from the same data."""
        return self.identity() is not None and 'mmnight_version' not in self._record()

    def as_recorded(self, identity: Dict, same_weights: Collection[str] = ()) -> Dict:
        """An identity, spelt as this folder's is wherever the two mean the same.

        Args:
            same_weights: Other ways to identify its starting weights.
        """
        if not self.started or (found := self.identity()) is None:
            return identity
        keys = ['training data'] * self.predates_fingerprints
        keys += ['starting weights'] * (found.get('starting weights') in same_weights)
        return identity | {key: found[key] for key in keys}

    def is_free(self) -> bool:
        """Whether a new run would overwrite nothing. One that died before its first save left nothing to keep."""
        kept = [*_RESULTS, *(['config.py', 'start'] if self.identity() is None else [])]
        return not resume_checkpoints(self.path) and not any((self.path / name).exists() for name in kept)

    def require_usable(self, identity: Dict, resume: bool) -> None:
        """Refuse unless the run can start here, or it or a shorter one is here and `resume` allows going on."""
        if self.is_free():
            return
        if (found := self.identity()) is None:
            raise UserError(f'{self.path} holds files that training would overwrite. Give another --work-dir.')
        if found != identity and not (is_longer(found, identity) and resume_checkpoints(self.path)):
            changes = '; '.join(list(differences(found, identity))[:5])
            needs = 'the images, videos and labels' if changes == 'training data' else 'the flags and options'
            raise UserError(
                f'{self.path} holds a run that differs in {changes}. To go on with it, give {needs} that it had. '
                'For a new run, give another --work-dir, and --from to start from its weights.'
            )
        if not resume:
            done = self.finished and found == identity
            state = 'a finished run' if done else 'an unfinished run. Add --resume to continue it'
            raise UserError(f'{self.path} holds {state}. To train again, give another --work-dir.')

    def claim(self, identity: Dict) -> None:
        """Make ready for training, while holding the lock."""
        remove_partial_files(self.path)
        if self.is_free():
            record = {'format_version': FORMAT_VERSION, 'mmnight_version': __version__}
            shutil.rmtree(self.path / 'start', ignore_errors=True)
        elif self.identity() == identity:
            return
        else:
            self._set_results_aside()
            record = self._record() | {'lengthened': True}
        write_json(self.path / 'run.json', record | {'identity': identity})

    @contextmanager
    def locked(self) -> Iterator[None]:
        """Hold the folder against other jobs. The system frees the lock of a job that dies."""
        self.path.mkdir(parents=True, exist_ok=True)
        lock = FileLock(self.path / '.lock')
        try:
            lock.acquire(timeout=0.2)  # long enough for a job that only looks
        except Timeout:
            raise BusyError(f'Another job is writing to {self.path}. Give another --work-dir.') from None
        try:
            yield
        finally:
            lock.release()

    def _record(self) -> Dict:
        try:
            return dict(json.loads((self.path / 'run.json').read_bytes()))
        except (OSError, ValueError, TypeError):
            return {}

    def _set_results_aside(self) -> None:
        """A shorter run's go into `until_iter_<N>`."""
        aside = self.path / f'until_{resume_checkpoints(self.path)[-1].stem}'
        for result in filter(Path.exists, (self.path / name for name in _RESULTS)):
            write_bytes(aside / 'config.py', (self.path / 'config.py').read_bytes())
            if (self.path / 'start').is_dir():
                shutil.copytree(self.path / 'start', aside / 'start', dirs_exist_ok=True)
            result.rename(aside / result.name)
