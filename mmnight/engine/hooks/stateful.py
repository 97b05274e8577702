"""What the methods' hooks share: state that is saved and resumed with the run, under any runner."""

from collections.abc import Mapping
from typing import Any, ClassVar

from mmengine.hooks import Hook
from mmengine.runner import Runner
from torch import nn

from mmnight.errors import UserError


class StatefulHook(Hook):
    state_key: ClassVar[str]
    _loaded: Mapping[str, Any] | None = None

    def state_dict(self) -> dict[str, Any]:
        raise NotImplementedError

    def check(self, model: nn.Module) -> None:
        """Raise `UserError` if the hook cannot work on this model. It is called before any run of a chain starts."""

    def resumed_state(self, runner: Runner) -> Mapping[str, Any] | None:
        """The saved state if the run is resuming, for `before_train`. Starting weights bring none along."""
        loaded, self._loaded = self._loaded, None
        if runner.iter > 0 and loaded is None:
            raise UserError(f'This checkpoint was saved without {type(self).__name__}. Use load_from, not resume.')
        return loaded if runner.iter > 0 else None

    def after_load_checkpoint(self, runner: Runner, checkpoint: dict[str, Any]) -> None:
        self._loaded = checkpoint.get(self.state_key)

    def before_save_checkpoint(self, runner: Runner, checkpoint: dict[str, Any]) -> None:
        checkpoint[self.state_key] = self.state_dict()
