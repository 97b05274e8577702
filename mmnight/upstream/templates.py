"""MMEngine expands `{{ ... }}` in a config's text before Python parses it, with no regard for quotes.

A class named `{{$X:` therefore swallows the quotes up to the next `}}`, and the name after it runs as code.
"""

import ast
import io
import re
import tokenize
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from unittest.mock import patch

from mmengine.config import Config

_FILE_TEMPLATE = re.compile(r'\{\{\s*(fileDirname|fileBasename|fileBasenameNoExtension|fileExtname)\s*\}\}')
_SYNTAX = re.compile(r'[\'"{}\x00-\x1f\ud800-\udfff]')


def inert_literal(value: object) -> str:
    """The `repr` of plain data, spelt so that MMEngine finds no template in it."""
    return repr(value).replace('{{', r'{\x7b')


@contextmanager
def names_kept_as_text() -> Iterator[None]:
    """While configs load, expand nothing in the strings of one that a runner saved, or in a config's own path."""
    with patch.object(Config, '_substitute_predefined_vars', staticmethod(_prepare)):
        yield


def _prepare(filename: str, prepared: str) -> None:
    """Takes the place of MMEngine's first pass over each file. Its other passes read what this one writes."""
    path = Path(filename)
    text = path.read_text('utf-8')
    if '{{' in text and path.suffix == '.py' and _was_saved_by_runner(text):
        text = _with_inert_strings(text)
    values = dict(
        fileDirname=path.parent.as_posix(),
        fileBasename=path.name,
        fileBasenameNoExtension=path.stem,
        fileExtname=path.suffix,
    )

    def expand(template: re.Match[str]) -> str:
        value = values[template[1]].replace('\\', '\\\\')
        return _SYNTAX.sub(lambda found: f'\\u{ord(found[0]):04x}', value) if path.suffix == '.py' else value

    Path(prepared).write_text(_FILE_TEMPLATE.sub(expand, text), 'utf-8')


def _was_saved_by_runner(text: str) -> bool:
    """Any runner saves a config with no bases and with its keys in order. Ours is known even after an edit."""
    assigned = {ast.unparse(node.targets[0]): node for node in ast.parse(text).body if isinstance(node, ast.Assign)}
    if '_base_' in assigned or not {'model', 'work_dir'} <= assigned.keys():
        return False
    ours = 'runner_type' in assigned and 'DomainRunner' in ast.unparse(assigned['runner_type'])
    return (ours and 'source' not in assigned) or ('val_dataloader' in assigned and list(assigned) == sorted(assigned))


def _with_inert_strings(text: str) -> str:
    tokens = tokenize.generate_tokens(io.StringIO(text).readline)
    return tokenize.untokenize(
        (kind, inert_literal(ast.literal_eval(word)) if kind == tokenize.STRING else word) for kind, word, *_ in tokens
    )
