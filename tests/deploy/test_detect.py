import itertools
import json
import os
import resource
import signal
from pathlib import Path

import av
import cv2
import pytest

from mmnight import apis
from mmnight.cli.main import main
from mmnight.datasets.files import OUTPUT_MARKER as MARKER
from mmnight.datasets.files import walk
from mmnight.datasets.video import Video
from mmnight.errors import UserError
from mmnight.evaluation.detections import to_xywh
from tests.support import write_image
from tests.videos import encode, join, zero


def results(path):
    return json.loads(path.read_text())


def boxes(path):
    return sorted((Path(r['file_name']).name, r['category_name'], r['bbox'], r['score']) for r in results(path))


def contents(folder):
    return {path.relative_to(folder).as_posix(): path.read_bytes() for path in folder.rglob('*') if path.is_file()}


def read_video(path):
    return list(Video.open(path).frames())


def frame_numbers(path):
    return sorted({box['image_id'] for box in results(path)})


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
    assert sorted(contents(out)) == sorted([MARKER, *names, 'predictions.json'])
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
    frames = read_video(encode(tmp_path / 'in/ride/clip.avi', 11))
    flags = dict(precision='fp32', min_score=0, batch_size=1)
    done = apis.detect(burn_in / 'model.pth', tmp_path / 'in', out=tmp_path / 'out', stride=5, **flags)
    assert (sorted(contents(done.out)), done.unreadable) == ([MARKER, 'ride/clip.avi.json', 'ride/clip.avi.mp4'], [])
    detector = apis.Detector(burn_in / 'model.pth', **flags)
    expected = [(n, n / 10, f'ride/clip/{n:06d}.jpg', s) for n in (0, 5, 10) for s in detector(frames[n].image).scores]
    found = results(done.out / 'ride/clip.avi.json')
    assert [(box['image_id'], box['time'], box['file_name'], box['score']) for box in found] == expected
    drawn = Video.open(done.out / 'ride/clip.avi.mp4')
    assert ([frame.time for frame in drawn.frames()], drawn.size, drawn.seconds) == ([0, 0.5, 1], (96, 64), 1.1)


def test_drawn_video_is_h264_that_keeps_a_varying_rate(burn_in, tmp_path):
    times = [0, 0.1, 0.2, 1.2, 1.25, 1.3, 3.3, 3.4]
    out = apis.detect(burn_in / 'model.pth', encode(tmp_path / 'a.mkv', times=times), out=tmp_path / 'out').out
    assert sorted({(box['image_id'], box['time']) for box in results(out / 'a.mkv.json')}) == list(enumerate(times))
    with av.open(out / 'a.mkv.mp4') as drawn:
        assert (drawn.streams[0].cctx.name, drawn.streams[0].cctx.pix_fmt) == ('h264', 'yuv420p')
        assert [frame.time for frame in drawn.decode(video=0)] == pytest.approx(times)


def test_boxes_are_in_each_frames_own_pixels(burn_in, tmp_path):
    pieces = [encode(tmp_path / f'{size[0]}.ts', 3, size=size) for size in ((96, 64), (192, 96))]
    flags = dict(precision='fp32', batch_size=1)
    out = apis.detect(burn_in / 'model.pth', join(tmp_path / 'a.ts', *pieces), out=tmp_path / 'out', **flags).out
    large = apis.Detector(burn_in / 'model.pth', **flags)(read_video(pieces[1])[0].image)
    assert [box['bbox'] for box in results(out / 'a.ts.json') if box['image_id'] == 3] == to_xywh(large.boxes).tolist()
    assert [frame.image.shape for frame in read_video(out / 'a.ts.mp4')] == [(64, 96, 3)] * 6


def test_names_that_are_not_utf8_are_read_and_written(burn_in, tmp_path):
    name = os.fsdecode(b'caf\xe9')
    encode(tmp_path / f'in/{name}.mp4', 2)
    write_image(tmp_path / 'a.jpg')
    (tmp_path / 'a.jpg').rename(tmp_path / f'in/{name}.jpg')
    assert apis.detect(burn_in / 'model.pth', tmp_path / 'in', out=tmp_path / 'out').frames == 3
    assert results(tmp_path / f'out/{name}.mp4.json')[0]['file_name'] == 'caf\\udce9/000000.jpg'
    assert len(read_video(tmp_path / f'out/{name}.mp4')) == 2


def test_a_damaged_video_is_reported_and_its_whole_frames_are_kept(burn_in, tmp_path, caplog):
    clip = zero(encode(tmp_path / 'clip.ts', 40), 0.4, 0.6)
    done = apis.detect(burn_in / 'model.pth', clip, out=tmp_path / 'out', stride=10)
    assert (done.unreadable, frame_numbers(done.out / 'clip.ts.json')) == ([clip], [0, 10, 30])
    assert 'clip.ts is damaged from 1.' in caplog.text
    assert [frame.time for frame in read_video(done.out / 'clip.ts.mp4')] == [0, 1, 3]


@pytest.mark.parametrize('number', [signal.SIGINT, signal.SIGTERM])
def test_a_signal_leaves_valid_json_and_a_video_of_the_same_frames(burn_in, tmp_path, monkeypatch, number):
    predict, calls = apis.Detector._predict, itertools.count()

    def signalled(*args):
        if next(calls) == 3:
            signal.raise_signal(number)
        return predict(*args)

    monkeypatch.setattr(apis.Detector, '_predict', signalled)
    clip, out = encode(tmp_path / 'clip.avi', 20), tmp_path / 'out'
    assert main(['detect', str(burn_in / 'model.pth'), str(clip), '--out', str(out), '--batch-size=1']) == 128 + number
    assert sorted(contents(out)) == [MARKER, 'clip.avi.json', 'clip.avi.mp4']
    assert frame_numbers(out / 'clip.avi.json') == [frame.number for frame in read_video(out / 'clip.avi.mp4')]
    assert frame_numbers(out / 'clip.avi.json') == [0, 1, 2, 3]


@pytest.mark.parametrize(('full', 'size', 'flags'), [('json', (96, 64), {}), ('mp4', (640, 480), dict(min_score=1))])
def test_a_full_disk_leaves_valid_json_and_a_video_that_plays(burn_in, tmp_path, full, size, flags):
    """A limit on a file's size fails a write midway, just as a full disk does."""
    clip = encode(tmp_path / 'clip.ts', 30, size=size)
    whole = apis.detect(burn_in / 'model.pth', clip, out=tmp_path / 'whole', **flags).out
    limits = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, ((whole / f'clip.ts.{full}').stat().st_size * 3 // 5, limits[1]))
    try:
        with pytest.raises(UserError, match='The results so far are kept'):
            apis.detect(burn_in / 'model.pth', clip, out=tmp_path / 'out', **flags)
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)
    kept = results(tmp_path / 'out/clip.ts.json')
    assert kept == results(whole / 'clip.ts.json')[: len(kept)]
    assert kept or full == 'mp4'
    assert 10 <= len(read_video(tmp_path / 'out/clip.ts.mp4')) < 30


def test_our_own_output_is_not_read_again(burn_in, tmp_path):
    model, folder = burn_in / 'model.pth', tmp_path / 'in'
    encode(folder / 'clip.mp4', 2), write_image(folder / 'a.png')
    out = apis.detect(model, folder, out=folder / 'out').out
    assert list(walk(folder)) == ['a.png', 'clip.mp4']
    moved = (out / 'clip.mp4').rename(folder / 'moved.mp4')
    assert (Video.open(moved).drawn, Video.open(folder / 'clip.mp4').drawn) == (True, False)
    assert apis.detect(model, folder, out=tmp_path / 'again').frames == 3


def test_drawings_of_scored_frames_are_not_read_again(burn_in, scenes, tmp_path):
    flags = dict(source=scenes, preset='smoke', work_dir=tmp_path / 'test', cfg_options={'score_on': ['night']})
    apis.test('day_only_bdd', burn_in / 'model.pth', show_dir=tmp_path / 'data/shown', **flags)
    assert list((tmp_path / 'data').rglob('*.jpg'))
    assert not list(walk(tmp_path / 'data'))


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
