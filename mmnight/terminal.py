"""Keeps the control codes in users' names out of the terminal and the logs, whoever writes them."""

import logging
import re
import sys
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, redirect_stderr, redirect_stdout
from functools import cache
from typing import Any, TextIO, cast

from mmnight.quoting import printable

_LAYOUT = '\n\t'
# MMEngine's coloured level names, which reset their colour, and the return with which a download's bar redraws itself.
_OWN_CODES = re.compile(r'((?:\x1b\[[\d;]+m){1,3}(?:DEBUG|INFO|WARNING|ERROR)\x1b\[0m|\A\r(?= *[\d.]+(?:%|[kMG]?B )))')


class _PrintableStream:
    def __init__(self, stream: TextIO) -> None:
        self._stream = stream

    def write(self, text: str) -> int:
        parts = _OWN_CODES.split(text)
        parts[::2] = (printable(part, keep=_LAYOUT) for part in parts[::2])
        self._stream.write(''.join(parts))
        return len(text)

    def writelines(self, lines: Iterable[str]) -> None:
        self.write(''.join(lines))

    @property
    def rich_proxied_file(self) -> TextIO:
        """Where Rich draws its bars and tables, with codes of its own. What it is given must be `printable`."""
        stream = self._stream
        while hasattr(stream, 'rich_proxied_file'):
            stream = stream.rich_proxied_file
        return stream

    def __getattr__(self, name: str) -> Any:
        return getattr(self._stream, name)


@contextmanager
def printable_streams() -> Iterator[None]:
    """Spell out the control codes in all that is written to the standard output and error."""
    output, errors = (cast(TextIO, _PrintableStream(stream)) for stream in (sys.stdout, sys.stderr))
    with redirect_stdout(output), redirect_stderr(errors):
        yield


@cache
def make_logs_printable() -> None:
    """Do the same in our log messages and in MMEngine's, which also go to a file. Other loggers are left alone."""
    make_record = logging.getLogRecordFactory()

    def make_printable_record(*args: Any, **kwargs: Any) -> logging.LogRecord:
        record = make_record(*args, **kwargs)
        if str(record.name).partition('.')[0] in ('mmnight', 'mmengine'):
            record.msg, record.args = printable(record.getMessage(), keep=_LAYOUT), ()
        return record

    logging.setLogRecordFactory(make_printable_record)
