"""What `train` and `test` return."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any


@dataclass(frozen=True)
class Result:
    work_dir: Path
    metrics: dict[str, Any] | None  # the content of metrics.json; None after a dry run that found none
