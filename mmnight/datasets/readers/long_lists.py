"""Decoding a JSON list of a gigabyte without holding its text."""

import codecs
import re
from pathlib import Path
from typing import Any

import msgspec

_BLOCK_BYTES = 16 << 20
_OPENING = re.compile(rb'\[(\s*\{\s*"[^"]*")')  # of the first item, with its indentation


def read_in_blocks(path: Path, item: Any) -> list[Any] | None:
    """The items, or None if the file is not a long list that can be cut, or has any fault. Then read it whole.

    A block is cut where it seems that an item opens. If that was inside an item, the block is not valid JSON.
    """
    decoder, items = msgspec.json.Decoder(list[item], strict=False), []
    with path.open('rb') as file:
        text = file.read(_BLOCK_BYTES).removeprefix(codecs.BOM_UTF8)
        if not file.peek(1) or not (opening := _OPENING.search(text, 0, 1000)):
            return None
        try:
            while block := file.read(_BLOCK_BYTES):
                before, cut, after = text.rpartition(opening[1])
                if not (before := before.rstrip()).endswith(b','):
                    return None
                items += decoder.decode(before[:-1] + b']')
                text = b''.join([b'[', cut, after, block])
            return items + decoder.decode(text)
        except (msgspec.DecodeError, RecursionError, UnicodeDecodeError):
            return None
