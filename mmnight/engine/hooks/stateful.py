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

    def check_length(self, iters: int, epoch_iters: int) -> None:
        """Raise `UserError` if a run of this length would end before the hook has done all that it is there for."""
        if iters == 0:
            raise UserError(f'{type(self).__name__} would never act in a run of 0 iterations.')

    def resumed_state(self, runner: Runner) -> Mapping[str, Any] | None:
        """The saved state if the run is resuming, for `before_train`. Starting weights bring none along."""
        loaded, self._loaded = self._loaded, None
        if runner.iter > 0 and loaded is None:
            raise UserError(f'This checkpoint was saved without {type(self).__name__}. Use load_from, not resume.')
        return loaded if runner.iter > 0 else None

    def after_load_checkpoint(self, runner: Runner, checkpoint: dict[str, Any]) -> None:
        self._loaded = checkpoint.get(self._key(runner))

    def before_save_checkpoint(self, runner: Runner, checkpoint: dict[str, Any]) -> None:
        checkpoint[self._key(runner)] = self.state_dict()

    def _key(self, runner: Runner) -> str:
        """Hooks with one `state_key` are numbered from the second on."""
        alike = [id(hook) for hook in runner.hooks if getattr(hook, 'state_key', None) == self.state_key]
        return f'{self.state_key}.{place + 1}' if (place := alike.index(id(self))) else self.state_key
