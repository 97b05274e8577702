from mmnight.datasets.files import OUTPUT_MARKER, walk
from tests.formats import write_text


def test_our_own_output_and_hidden_files_are_passed_over_and_reported(tmp_path):
    output = [f'out/{OUTPUT_MARKER}', 'out/drawn/a.mp4', 'run/config.py', 'run/run.json', 'run/vis/b.jpg']
    hidden = ['.DS_Store', '.git/objects/c', '__MACOSX/a.jpg']
    for file in ('a.mp4', 'day/b.jpg', 'day/run.json', *output, *hidden):
        write_text(tmp_path / file, '')
    skipped = {}
    found = list(walk(tmp_path, lambda reason, file: skipped.update({file: reason})))
    assert found == list(walk(tmp_path)) == ['a.mp4', 'day/b.jpg', 'day/run.json']
    assert skipped == dict.fromkeys(output, 'mmnight_output') | dict.fromkeys(hidden, 'hidden_file')
    assert list(walk(tmp_path / 'out')) == ['drawn/a.mp4']  # asked for by name
