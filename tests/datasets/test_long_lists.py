import json

import pytest

from mmnight.datasets.readers import long_lists

ITEMS = [dict(name=f'{n}.jpg', labels=[dict(category='car "x", {"name"', id=n)] * (n % 4)) for n in range(200)]


@pytest.fixture
def read(tmp_path, monkeypatch):
    monkeypatch.setattr(long_lists, '_BLOCK_BYTES', 2000)

    def read(text, encoding='utf-8'):
        (tmp_path / 'list.json').write_text(text, encoding, newline='')
        return long_lists.read_in_blocks(tmp_path / 'list.json', dict)

    return read


@pytest.mark.parametrize('layout', [dict(), dict(indent=4), dict(separators=(',', ':')), dict(sort_keys=True)])
def test_blocks_give_what_json_gives(read, layout):
    text = json.dumps(ITEMS, **layout)
    assert read(text) == read(text.replace('\n', '\r\n'), 'utf-8-sig') == ITEMS


def test_what_cannot_be_cut_is_left_to_be_read_whole(read):
    nested = [dict(name=n, parts=[dict(name=part) for part in range(30)]) for n in range(50)]
    assert read(json.dumps(nested)) is None
    assert read(json.dumps(dict(frames=ITEMS))) is None
    assert read(json.dumps(ITEMS)[:-1]) is None
