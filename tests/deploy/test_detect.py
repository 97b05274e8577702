import json
from pathlib import Path

import cv2
import numpy as np
import pytest

from mmnight import apis
from mmnight.cli.main import main
from mmnight.deploy.detector import Prediction
from mmnight.errors import UserError
from tests.support import write_image


def results(path):
    return json.loads(path.read_text())


def boxes(path):
    return sorted((Path(r['file_name']).name, r['category_name'], r['bbox'], r['score']) for r in results(path))


def contents(folder):
    return {path.relative_to(folder).as_posix(): path.read_bytes() for path in folder.rglob('*') if path.is_file()}


def write_video(path, frames):
    path.parent.mkdir(parents=True, exist_ok=True)
    writer = cv2.VideoWriter(str(path), cv2.VideoWriter.fourcc(*'MJPG'), 10, (96, 64))
    for frame in np.random.default_rng(0).integers(0, 256, (frames, 64, 96, 3), np.uint8):
        writer.write(frame)
    writer.release()
    return path


def read_video(path):
    capture = cv2.VideoCapture(str(path))
    return [capture.retrieve()[1] for _ in iter(capture.grab, False)], capture.get(cv2.CAP_PROP_FPS)


@pytest.mark.parametrize('precision', ['fp32', 'bf16'])
def test_detect_equals_test_and_score_reads_it(burn_in, scenes, tmp_path, precision):
    model, flags = burn_in / 'model.pth', dict(source=scenes, preset='smoke', cfg_options={'score_on': ['night']})
    tested = apis.test('day_only_bdd', model, work_dir=tmp_path / 'test', precision=precision, **flags)
    scored = boxes(tested.work_dir / 'predictions/night.json')
    frames = [scenes / 'images/100k/val' / name for name in sorted({name for name, *_ in scored})]
    found = apis.detect(model, frames, out=tmp_path / 'out', precision=precision).out / 'predictions.json'
    assert boxes(found) == scored
    assert apis.score(scenes, found, domain='night') == tested.metrics['night']


def test_a_second_domain_gets_its_own_head_and_classes(two_heads, countries, tmp_path):
    scored = boxes(two_heads / 'predictions/east.json')
    frames = [path for path in countries['east'].rglob('*') if path.name in {name for name, *_ in scored}]
    frames = sorted(path for path in frames if 'train' not in path.parts)
    apis.detect(two_heads / 'model.pth', frames, domain='east', out=tmp_path, precision='fp32')
    assert boxes(tmp_path / 'predictions.json') == scored


def test_outputs_mirror_the_inputs_and_a_damaged_file_loses_nothing_else(burn_in, tmp_path, capsys):
    names = ['front/0.png', 'rear/0.png', 'rear/ночь.jpg']
    for seed, name in enumerate(names):
        write_image(tmp_path / name, seed=seed)
    (tmp_path / 'front/1.jpg').write_text('not an image')
    (tmp_path / 'front/2.mp4').write_text('not a video')
    before, out = contents(tmp_path), tmp_path / 'rear/z'  # inside an input, and walked after it is written
    inputs = [tmp_path / 'front', tmp_path / 'rear', tmp_path / 'rear/0.png']
    assert main(list(map(str, ['detect', burn_in / 'model.pth', *inputs, '--out', out, '--batch-size', 1]))) == 1
    errors = capsys.readouterr().err
    assert errors.count('front/1.jpg') == errors.count('front/2.mp4') == 1
    assert sorted(contents(out)) == sorted([*names, 'predictions.json'])
    assert list(dict.fromkeys(box['file_name'] for box in results(out / 'predictions.json'))) == names
    assert before.items() <= contents(tmp_path).items()


def test_nothing_is_overwritten(burn_in, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    write_image(tmp_path / 'in/a.png')
    first, second = (apis.detect(burn_in / 'model.pth', 'in').out for _ in range(2))
    assert (first, second) == (Path('work_dirs/detect'), Path('work_dirs/detect2'))
    for taken in ('in', 'in/a.png', first):
        with pytest.raises(UserError, match='not an empty folder'):
            apis.detect(burn_in / 'model.pth', 'in', out=taken)


def test_min_score_limits_the_json_and_the_drawing(burn_in, tmp_path):
    image = write_image(tmp_path / 'a.png', 160, 96)

    def run(name, **flags):
        out = apis.detect(burn_in / 'model.pth', tmp_path / 'a.png', out=tmp_path / name, precision='fp32', **flags).out
        return results(out / 'predictions.json'), cv2.imread(str(out / 'a.png'))

    everything, no_picture = run('all', draw=False)
    some, picture = run('some', min_score=(everything[2]['score'] + everything[3]['score']) / 2)
    nothing, plain = run('none', min_score=1)
    assert (some, nothing, no_picture) == (everything[:3], [], None)
    assert (picture != image).any()
    assert (plain == image).all()


def test_a_video_gives_every_nth_frames_boxes_and_plays_as_long(burn_in, tmp_path):
    frames, _ = read_video(write_video(tmp_path / 'in/ride/clip.avi', 11))
    flags = dict(precision='fp32', min_score=0, batch_size=1)
    done = apis.detect(burn_in / 'model.pth', tmp_path / 'in', out=tmp_path / 'out', stride=5, **flags)
    assert (sorted(contents(done.out)), done.unreadable) == (['ride/clip.avi.json', 'ride/clip.avi.mp4'], [])
    detector = apis.Detector(burn_in / 'model.pth', **flags)
    expected = [(n, f'ride/clip/{n:06d}.jpg', score) for n in (0, 5, 10) for score in detector(frames[n]).scores]
    assert [(r['image_id'], r['file_name'], r['score']) for r in results(done.out / 'ride/clip.avi.json')] == expected
    drawn, fps = read_video(done.out / 'ride/clip.avi.mp4')
    assert ([frame.shape for frame in drawn], fps) == ([(64, 96, 3)] * 3, 2)


def test_a_video_that_is_cut_short_is_reported_and_its_frames_are_kept(burn_in, tmp_path):
    clip = write_video(tmp_path / 'clip.avi', 20)
    clip.write_bytes(clip.read_bytes()[: clip.stat().st_size // 2])
    done = apis.detect(burn_in / 'model.pth', clip, out=tmp_path / 'out')
    assert done.unreadable == [clip]
    assert 0 < len(read_video(clip)[0]) == len({box['image_id'] for box in results(done.out / 'clip.avi.json')})


def test_ctrl_c_leaves_valid_json_and_a_video_that_plays(burn_in, tmp_path, monkeypatch):
    drawn = []

    def draw(_found, image, _min_score):
        if len(drawn) == 3:
            raise KeyboardInterrupt
        drawn.append(image)
        return image

    monkeypatch.setattr(Prediction, 'draw', draw)
    clip, out = write_video(tmp_path / 'clip.avi', 20), tmp_path / 'out'
    assert main(['detect', str(burn_in / 'model.pth'), str(clip), '--out', str(out)]) == 130
    assert sorted(contents(out)) == ['clip.avi.json', 'clip.avi.mp4']
    assert {box['image_id'] for box in results(out / 'clip.avi.json')} == {0, 1, 2, 3}
    assert len(read_video(out / 'clip.avi.mp4')[0]) == 3


@pytest.mark.parametrize(
    ('given', 'flags', 'message'),
    [
        ('missing', {}, 'no file or folder'),
        ('notes', {}, 'no images or videos'),
        ('notes/a.txt', {}, 'not named like'),
        ('a.png', dict(stride=0), '--stride'),
        ('a.png', dict(min_score=30), '--min-score'),
        ('a.png', dict(batch_size=0), '--batch-size'),
    ],
)
def test_a_mistake_is_named_before_anything_is_written(burn_in, tmp_path, given, flags, message):
    write_image(tmp_path / 'a.png')
    (tmp_path / 'notes').mkdir()
    (tmp_path / 'notes/a.txt').touch()
    with pytest.raises(UserError, match=message):
        apis.detect(burn_in / 'model.pth', tmp_path / given, out=tmp_path / 'out', **flags)
    assert not (tmp_path / 'out').exists()
