"""What a packet's bytes show without decoding them."""

import re
from collections.abc import Iterator

_ZEROS = bytes(2048)  # a disk or a download loses more at once
_START_CODE = re.compile(rb'\x00\x00\x01(.)', re.DOTALL)


def is_zeroed(content: bytes, codec: str) -> bool:
    """No compressed frame opens with zeros. H.264 and HEVC have no run of them inside, though they may be padded."""
    if codec == 'rawvideo':
        return False
    if content.startswith(_ZEROS[:16]):
        return True
    start = content.find(_ZEROS) if codec in ('h264', 'hevc') else -1
    return start >= 0 and content[start:].lstrip(b'\0')[:1] not in (b'', b'\1')  # the end, or the next start code


def is_idr(content: bytes, codec: str, extradata: bytes | None) -> bool:
    """Whether an H.264 or HEVC keyframe makes the decoder forget all before it. The others only let it catch up."""
    headers = _nal_headers(content, length_prefixed=(extradata or b'').startswith(b'\1'))
    if codec == 'h264':
        return any(header & 31 == 5 for header in headers)
    return any(header >> 1 in (19, 20) for header in headers)


def _nal_headers(content: bytes, length_prefixed: bool) -> Iterator[int]:
    if not length_prefixed:
        yield from (match[1][0] for match in _START_CODE.finditer(content))
        return
    place = 0
    while place + 4 < len(content):
        yield content[place + 4]
        place += 4 + int.from_bytes(content[place : place + 4])
