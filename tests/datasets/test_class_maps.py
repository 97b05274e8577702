import pytest

from mmnight.datasets.class_maps import read_class_map
from mmnight.datasets.domains import Domain
from mmnight.datasets.names import match_classes
from mmnight.errors import UserError


def mapped(countries, tmp_path, text):
    (tmp_path / 'classes.yaml').write_text(text, encoding='utf-8-sig')
    domain = Domain(str(countries['east']), classes=read_class_map(tmp_path / 'classes.yaml'))
    return domain.class_names(), domain.records().box_counts()


def test_a_map_merges_renames_and_drops(countries, tmp_path):
    counts = Domain(str(countries['east'])).records().box_counts()
    merged = mapped(countries, tmp_path, 'vehicle: [Lorry, rickshaw]')
    assert merged == (('vehicle',), {'vehicle': counts['lorry'] + counts['rickshaw']})
    renamed = mapped(countries, tmp_path, 'no: walker\nlorry:')
    assert renamed == (('no', 'lorry'), {'no': counts['walker'], 'lorry': counts['lorry']})
    assert mapped(countries, tmp_path, '- walker\n- lorry')[0] == ('walker', 'lorry')


@pytest.mark.parametrize(
    ('text', 'message'),
    [
        ('truck: [lory]', "no class 'lory'. Did you mean 'lorry'"),
        ('a: [lorry]\nb: [LORRY]', "in both 'a' and 'b'"),
        ('a: [lorry]\na: [walker]', "'a' twice"),
        ('a: {b: c}', 'must hold lines such as'),
        ('', 'must hold lines such as'),
        ('a: [b', 'not valid YAML'),
    ],
)
def test_a_bad_map_is_named(countries, tmp_path, text, message):
    with pytest.raises(UserError, match=message):
        mapped(countries, tmp_path, text)


def test_bdds_other_names_match_only_when_left_over():
    assert match_classes(['Pedestrian', 'Traffic_Light'], ['person', 'traffic light']) == {
        'Pedestrian': 'person',
        'Traffic_Light': 'traffic light',
    }
    assert match_classes(['bike', 'bicycle'], ['bicycle']) == {'bicycle': 'bicycle'}


def test_one_class_in_brackets_is_not_its_letters(countries):
    assert Domain.parse(dict(path=str(countries['east']), classes='lorry')).class_names() == ('lorry',)
