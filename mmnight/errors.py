"""The one error that users can fix."""

import difflib
import re
from collections.abc import Iterable


class UserError(Exception):
    """A mistake in the user's command, config or files. The message names the cause and the fix."""

    def __init__(self, message: str) -> None:
        # torch raises a loader worker's error again in the main process, with a traceback before the message.
        super().__init__(re.sub(r'(?s)\ACaught \w+ in DataLoader worker.*\nmmnight\.[\w.]+: ', '', message).strip())


def suggestion(word: str, known: Iterable[str]) -> str:
    """Return " Did you mean 'x'?" for the known word nearest to a misspelt one, or nothing."""
    matches = difflib.get_close_matches(word, list(known), n=1)
    return f" Did you mean '{matches[0]}'?" if matches else ''
