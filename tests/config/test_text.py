from hypothesis import given
from hypothesis import strategies as st

from mmnight.config.text import PlainConfig

KEYS = st.sampled_from(['a', 'class', 'roi_head.bbox_head', "it's"])
VALUES = st.recursive(
    st.none() | st.booleans() | st.integers() | st.floats(allow_nan=False) | st.text(max_size=90),
    lambda inner: st.lists(inner) | st.lists(inner).map(tuple) | st.dictionaries(KEYS, inner),
    max_leaves=20,
)


@given(VALUES)
def test_the_text_evaluates_to_the_config(value):
    found = {}
    exec(PlainConfig(dict(key=value)).pretty_text, {}, found)
    assert found == dict(key=value)
