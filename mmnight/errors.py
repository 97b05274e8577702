"""The one error that users can fix."""

import difflib
import re
from collections.abc import Iterable


class UserError(Exception):
    """A mistake in the user's command, config or files. The message names the cause and the fix."""

    def __init__(self, message: str) -> None:
        # torch raises a loader worker's error again in the main process, with a traceback before the message.
        super().__init__(re.sub(r'(?s)\ACaught \w+ in DataLoader worker.*\nmmnight\.[\w.]+: ', '', message).strip())


class ReportedByFirstRankError(UserError):
    """What the other ranks raise when the first has met a mistake, so that it is printed once."""


class Stopped(KeyboardInterrupt):
    """Training has saved and stopped, on a signal."""

    def __init__(self, signal: int) -> None:
        super().__init__(signal)
        self.signal = signal


def suggestion(word: str, known: Iterable[str], cutoff: float = 0.6) -> str:
    """Return " Did you mean 'x'?" for the known word nearest to a misspelt one, or nothing."""
    matches = difflib.get_close_matches(word, list(known), n=1, cutoff=cutoff)
    return f" Did you mean '{matches[0]}'?" if matches else ''


def key_suggestion(error: Exception, known: Iterable[str]) -> str:
    """The same for the unknown argument or field that Python or msgspec has complained of."""
    unknown = re.search(r"(?:keyword argument|unknown field) ['`](\w+)", str(error))
    return suggestion(unknown[1], set(known) - {unknown[1]}) if unknown else ''
