"""Users' names as text: for a reader, and for a shell."""

import json
import os
import re
import shlex
from collections.abc import Iterable

# Control codes, line separators, what reverses the direction of text, and what UTF-8 or XML cannot hold.
# Joiners and wide spaces stay, since Bengali, Persian and Japanese are written with them.
_UNPRINTABLE = re.compile('[\x00-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069\ud800-\udfff\ufffe\uffff]')


def printable(text: str, keep: str = '') -> str:
    """Spell out line breaks and a terminal's control codes as Python would, apart from those in `keep`."""
    return _UNPRINTABLE.sub(lambda found: found[0] if found[0] in keep else ascii(found[0])[1:-1], text)


def shell_command(words: Iterable[str | os.PathLike[str]]) -> str:
    """One printable line that a shell splits into these words again."""
    return ' '.join(_shell_word(os.fspath(word)) for word in words)


def config_option(key: str, value: object) -> str:
    """The flag that sets a config key, ready to paste."""
    return shell_command(['--cfg-options', f'{key}={json.dumps(value, ensure_ascii=False)}'])


def path_argument(path: str | os.PathLike[str]) -> str:
    """The same path, in a form that no command takes for a flag."""
    text = os.fspath(path)
    return f'./{text}' if text.startswith('-') else text


def _shell_word(word: str) -> str:
    if not _UNPRINTABLE.search(word):
        return shlex.quote(word)
    plain = (chr(byte) if 32 <= byte < 127 and byte not in b"'\\!" else f'\\{byte:03o}' for byte in os.fsencode(word))
    return f"$'{''.join(plain)}'"
