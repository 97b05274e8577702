"""A run's folder: whose it is, how far it got, and who is writing to it."""

import json
import logging
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from filelock import FileLock, Timeout

from mmnight.config.merging import Dict
from mmnight.engine.checkpoints import FORMAT_VERSION, resume_checkpoints
from mmnight.engine.identity import differences
from mmnight.errors import UserError
from mmnight.storage import write_json

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class RunFolder:
    path: Path

    @property
    def model(self) -> Path:
        return self.path / 'model.pth'

    @property
    def finished(self) -> bool:
        return self.model.is_file() and (self.path / 'metrics.json').is_file()

    @property
    def started(self) -> bool:
        return self.finished or bool(resume_checkpoints(self.path))

    def metrics(self) -> dict[str, Any]:
        return json.loads((self.path / 'metrics.json').read_bytes())

    def identity(self) -> Dict | None:
        """None for any folder that is not a run of ours."""
        try:
            return json.loads((self.path / 'run.json').read_bytes())['identity']
        except (OSError, ValueError, KeyError, TypeError):
            return None

    def is_free(self) -> bool:
        """Whether a new run would overwrite nothing. One that died before its first save left nothing to keep."""
        kept = ['model.pth', 'metrics.json', 'predictions', *(['config.py'] if self.identity() is None else [])]
        return not resume_checkpoints(self.path) and not any((self.path / name).exists() for name in kept)

    def require_usable(self, identity: Dict, resume: bool) -> None:
        """Refuse unless the run can start here, or is here already and `resume` allows going on."""
        if self.is_free():
            return
        if (found := self.identity()) is None:
            raise UserError(f'{self.path} holds files that training would overwrite. Give another --work-dir.')
        if found != identity:
            changes = '; '.join(list(differences(found, identity))[:5])
            raise UserError(f'{self.path} holds a run that differs in {changes}. Give another --work-dir.')
        if not resume:
            state = 'a finished run' if self.finished else 'an unfinished run. Add --resume to continue it'
            raise UserError(f'{self.path} holds {state}. To train again, give another --work-dir.')

    def claim(self, identity: Dict) -> None:
        write_json(self.path / 'run.json', {'format_version': FORMAT_VERSION, 'identity': identity})

    @contextmanager
    def locked(self, wait: bool) -> Iterator[None]:
        """Hold the folder against other jobs. The system frees the lock of a job that dies."""
        self.path.mkdir(parents=True, exist_ok=True)
        lock = FileLock(self.path / '.lock')
        try:
            lock.acquire(blocking=False)
        except Timeout:
            if not wait:
                raise UserError(f'Another job is writing to {self.path}. Give another --work-dir.') from None
            log.info('Waiting for the job that is training %s', self.path)
            lock.acquire()
        try:
            yield
        finally:
            lock.release()
