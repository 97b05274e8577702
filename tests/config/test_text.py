from pathlib import Path

import numpy as np
import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st
from mmengine.config import Config

from mmnight.config.files import read_config
from mmnight.config.text import PlainConfig

KEYS = st.sampled_from(['a', 'class', 'roi_head.bbox_head', "it's"])
VALUES = st.recursive(
    st.none() | st.booleans() | st.integers() | st.floats(allow_nan=False) | st.text(max_size=90),
    lambda inner: st.lists(inner) | st.lists(inner).map(tuple) | st.dictionaries(KEYS, inner),
    max_leaves=20,
)
PIECES = (
    *('{{', '}}', '{', '}', '$X:', '$HOME:x', '_base_.a', ' fileDirname ', '{{$HOME:x}}', '{{fileBasename}}'),
    *('{{_base_.model}}', '_base_', '_base_ = "a.py"', '_delete_', '_scope_', 'type', 'items', '__debug__', '\ufb01'),
    *("'", '"', '\\', '\n', '#', ',', '\x1b[2J', '\udcff', '\0'),
)
NAMES = st.lists(st.sampled_from(PIECES) | st.text(max_size=4), max_size=4).map(''.join)
RUNS_AS_CODE = ['{{$X:', '}}open("ran","w"),#']
EXPANDS = ['{{$HOME:x}}', '{{ fileDirname }}', '{{_base_.model}}']


@given(VALUES)
def test_the_text_evaluates_to_the_config(value):
    found = {}
    exec(PlainConfig(dict(key=value)).pretty_text, {}, found)
    assert found == dict(key=value)


@settings(max_examples=150)
@given(st.lists(NAMES, min_size=1, max_size=5))
@example(['{{$X:', '}}1/0,#'])
@example(EXPANDS)
@example(['\ufb01', 'fi'])
@example(['__debug__'])
def test_any_names_come_back_from_a_saved_config(tmp_path_factory, names):
    config = dict(work_dir=names[0], data=dict(classes=names, class_map={name: (name,) for name in names}))
    (path := tmp_path_factory.getbasetemp() / 'names.py').write_bytes(PlainConfig(config).pretty_text.encode())
    assert read_config(path) == config
    assert Config.fromfile(path).to_dict() == config


def test_paths_and_numpy_strings_are_saved_as_text(tmp_path):
    PlainConfig(dict(names=[Path('{{$HOME:x}}'), np.str_('car')])).dump(tmp_path / 'config.py')
    assert Config.fromfile(tmp_path / 'config.py').names == ['{{$HOME:x}}', 'car']


@pytest.mark.parametrize('names', [RUNS_AS_CODE, EXPANDS])
@pytest.mark.parametrize('runner', ['ours', 'ours, then edited', 'stock'])
def test_a_config_saved_with_bare_templates_is_read_as_data(tmp_path, monkeypatch, names, runner):
    monkeypatch.chdir(tmp_path)
    lines = [
        f'model = dict(classes=[{names!r}\n])',
        *([] if runner == 'stock' else ["runner_type = 'DomainRunner'"]),
        'val_dataloader = dict()',
        "work_dir = 'run'",
        *(['batch = 2 * 8'] if 'edited' in runner else []),
    ]
    Path('config.py').write_text('\n'.join(lines))
    Path('child.py').write_text("_base_ = 'config.py'\nout = '{{$UNSET_FOR_TEST:here}}'")
    assert read_config(Path('config.py'))['model'] == dict(classes=[names])
    child = read_config(Path('child.py'))
    assert (child['model'], child['out']) == (dict(classes=[names]), 'here')
    assert not Path('ran').exists()


@pytest.mark.parametrize('folder', ['plain', "it's", "'+str(1)+'", '{{$HOME:x}}'])
def test_a_users_own_templates_expand_and_the_configs_path_stays_text(tmp_path, folder):
    (path := tmp_path / folder / 'mine.py').parent.mkdir()
    path.write_text("model = '{{fileDirname}}/a'\nwork_dir = '{{ fileBasenameNoExtension }}'")
    assert read_config(path) == dict(model=f'{path.parent}/a', work_dir='mine')
