import json
import sqlite3
import subprocess
import sys
import tracemalloc
from contextlib import closing
from pathlib import Path

import av
import cv2
import numpy as np
import pytest
from PIL import ExifTags, Image

from mmnight.datasets import fingerprints, images
from mmnight.datasets.copies import find_copies, same_pictures
from mmnight.datasets.fingerprints import SIZE, fingerprint, fingerprints_of, thumbnails
from mmnight.datasets.images import read_image, resize, stretch_to_8_bits
from mmnight.datasets.scenes import draw_scene


def jpeg(frame, quality=50):
    return cv2.imdecode(cv2.imencode('.jpg', frame, [cv2.IMWRITE_JPEG_QUALITY, quality])[1], cv2.IMREAD_COLOR)


def levelled(frame, gain, offset):
    return (frame * gain + offset).round().clip(0, 255).astype(np.uint8)


CHANGES = {
    'JPEG 50': jpeg,
    'half size': lambda frame: jpeg(resize(frame, frame.shape[1] // 2, frame.shape[0] // 2)),
    'square': lambda frame: jpeg(cv2.resize(frame, (416, 416))),
    'limited range read as full': lambda frame: levelled(frame, 219 / 255, 16),
    'full range read as limited': lambda frame: levelled(frame, 255 / 219, -16 * 255 / 219),
    'mirrored': lambda frame: frame[:, ::-1],
}


def draw(count, seed=0, size=(224, 128)):
    rng = np.random.default_rng(seed)
    return [draw_scene(rng, number % 2 == 1, *size)[0] for number in range(count)]


def taken(frames):
    return np.array([fingerprint(frame) for frame in frames])


def saved(folder, frames, suffix='.jpg'):
    paths = [str(folder / f'{number}{suffix}') for number in range(len(frames))]
    for path, frame in zip(paths, frames, strict=True):
        cv2.imwrite(path, frame)
    return paths


def with_text(frame, text, at):
    return cv2.putText(frame.copy(), text, at, cv2.FONT_HERSHEY_SIMPLEX, 0.7, (255, 255, 255), 2)


@pytest.fixture(autouse=True)
def database(tmp_path, monkeypatch):
    monkeypatch.setenv('MMNIGHT_CACHE', str(tmp_path / 'cache'))
    return tmp_path / 'cache/fingerprints/files.sqlite'


@pytest.fixture
def decoded(monkeypatch):
    """The files that were opened."""
    paths = []
    monkeypatch.setattr(fingerprints, 'image_size', lambda path: paths.append(path) or images.image_size(path))
    return paths


@pytest.fixture(scope='module')
def night(real_data):
    """The night frames of BDD100K's validation sample, darkest first."""
    root = real_data / 'bdd100k-mini'
    frames = json.loads((root / 'labels/bdd100k_labels_images_val.json').read_bytes())
    paths = [str(root / 'images/100k/val' / f['name']) for f in frames if f['attributes']['timeofday'] == 'night']
    return [paths[place] for place in thumbnails(fingerprints_of(paths)).mean((1, 2)).argsort()]


def test_the_layout_that_checkpoints_store_stays_the_same():
    cells = np.arange(126).reshape(9, 14) * 2 + 3
    frame = np.kron(cells, np.ones((8, 16)))[:, :, None].repeat(3, 2).astype(np.uint8)
    stored = np.array([[3, 250, *(np.arange(126) * 2.04).round()]], np.uint8)
    assert stored.shape == (1, SIZE)
    assert thumbnails(stored)[0] == pytest.approx(cells, abs=0.6)
    assert thumbnails(taken([frame]))[0] == pytest.approx(cells, abs=0.6)


@pytest.mark.parametrize('change', CHANGES)
def test_copies_of_drawn_scenes_lead_to_their_originals(change):
    frames = draw(40)
    originals, copies = taken(frames), taken(map(CHANGES[change], frames))
    assert find_copies(copies, originals).tolist() == find_copies(originals, copies).tolist() == list(range(40))
    assert (same_pictures(originals, copies) == (change != 'mirrored')).all()


def test_other_scenes_are_not_copies():
    ours, theirs = taken(draw(300)), taken(draw(300, seed=1))
    assert (find_copies(ours, theirs) == -1).all()
    assert not same_pictures(ours, theirs).any()


def test_a_much_darker_picture_is_another_one():
    frames = draw(6)
    assert not same_pictures(taken(frames), taken(levelled(frame, 0.4, 0) for frame in frames)).any()


@pytest.mark.parametrize(('size', 'enlarged'), [((32, 24), 1), ((128, 72), 1), ((40, 30), 10)])
def test_pictures_of_noise_are_told_apart(size, enlarged):
    noise = np.random.default_rng(0).integers(0, 256, (100, *size[::-1], 3), np.uint8)
    frames = [cv2.resize(frame, None, fx=enlarged, fy=enlarged) for frame in noise]
    assert find_copies(taken(map(jpeg, frames)), taken(frames[:50])).tolist() == [*range(50), *[-1] * 50]


def test_blank_frames_are_copies_of_nothing_but_stay_the_same():
    black = np.zeros((360, 640, 3), np.uint8)
    noisy = np.random.default_rng(0).normal(12, 5, (2, *black.shape)).clip(0).astype(np.uint8)
    clocks = [[with_text(black, time, at) for time in ('21:14:07', '09:58:31')] for at in ((10, 345), (250, 165))]
    pairs = [(black, black + 2), (black + 128, black + 130), (black + 255, black + 254), noisy, *clocks]
    before, after = (np.vstack([taken(side), np.zeros(SIZE, np.uint8)]) for side in zip(*pairs, strict=True))
    assert (find_copies(before, np.vstack([before, after])) == -1).all()
    assert same_pictures(before, after).all()
    assert not same_pictures(before[[0, 0, 0]], np.array([after[1], after[-1], *taken(draw(1))])).any()


def test_either_side_may_be_empty():
    some, none = taken(draw(2)), fingerprints_of([])
    assert find_copies(some, none).tolist() == [-1, -1]
    assert find_copies(none, some).shape == same_pictures(none, none).shape == (0,)


def test_an_equal_frame_is_found_among_frames_that_differ_only_below_the_road():
    (frame,) = draw(1)
    frames = [np.vstack([frame[:-8], np.full_like(frame[-8:], level)]) for level in range(0, 250, 10)]
    assert find_copies(taken(frames), taken(frames)).tolist() == list(range(25))


def test_thousands_of_copies_of_each_other_take_little_memory():
    rows = taken(draw(1)).repeat(12_000, 0)
    rows[:, 2:] ^= np.random.default_rng(0).integers(0, 2, rows[:, 2:].shape, np.uint8)
    tracemalloc.start()
    try:
        found = find_copies(rows[:6000], rows[6000:])
        peak = tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
    assert (found >= 0).all()
    assert peak < 30e6


@pytest.mark.parametrize('suffix', ['.jpg', '.png', '.webp', '.bmp', '.tiff'])
@pytest.mark.parametrize('size', [(1283, 725), (224, 128)])
def test_a_file_shows_the_same_as_its_pixels(tmp_path, suffix, size):
    frames = draw(2, size=size)
    assert thumbnails(fingerprints_of(saved(tmp_path, frames, suffix))) == pytest.approx(
        thumbnails(taken(frames)), abs=4
    )


def test_grey_deep_turned_and_tiny_files(tmp_path):
    (frame,) = draw(1, size=(640, 360))
    paths = [str(tmp_path / name) for name in ('grey.jpg', 'deep.png', 'turned.jpg', 'tiny.jpg')]
    cv2.imwrite(paths[0], cv2.cvtColor(frame, cv2.COLOR_BGR2GRAY))
    cv2.imwrite(paths[1], frame.astype(np.uint16) * 257)
    exif = Image.Exif()
    exif[ExifTags.Base.Orientation] = 6
    Image.fromarray(np.rot90(frame[:, :, ::-1])).save(paths[2], exif=exif)
    cv2.imwrite(paths[3], frame[:1, :1])
    found = fingerprints_of(paths)
    assert find_copies(found, taken([frame, stretch_to_8_bits(frame)])).tolist() == [0, 1, 0, -1]
    assert found[3].any()


def test_unreadable_files_give_zeros(tmp_path, monkeypatch):
    good, cut = saved(tmp_path, draw(2))
    Path(cut).write_bytes(Path(cut).read_bytes()[:200])
    found = fingerprints_of(['', cut, good, str(tmp_path / 'absent.jpg'), str(tmp_path), good, 'a\0b'])
    assert found.any(1).tolist() == [False, False, True, False, False, True, False]
    monkeypatch.setattr(images, 'MOST_PIXELS', 1000)
    assert not fingerprints_of(saved(tmp_path, draw(1), '.jpeg')).any()


def test_only_new_and_changed_files_are_decoded_again(tmp_path, decoded, monkeypatch):
    monkeypatch.setattr(fingerprints, '_BATCH', 2)
    paths = saved(tmp_path, frames := draw(5), '.bmp')
    fingerprints_of(paths[:4])
    decoded.clear()
    cv2.imwrite(paths[1], frames[0])
    assert (fingerprints_of(paths[::-1]) == taken(frames)[[4, 3, 2, 0, 0]]).all()
    assert sorted(decoded) == [paths[1], paths[4]]


def test_the_cache_drops_its_oldest_entries(tmp_path, decoded, monkeypatch):
    monkeypatch.setattr(fingerprints, '_MOST_CACHED', 3)
    fingerprints_of(paths := saved(tmp_path, draw(5)))
    decoded.clear()
    fingerprints_of(paths)
    assert sorted(decoded) == paths[:2]


@pytest.mark.parametrize('damage', ['overwritten', 'cut', 'one entry'])
def test_a_damaged_cache_is_mended(tmp_path, database, decoded, caplog, damage):
    expected = fingerprints_of(paths := saved(tmp_path, draw(3)))
    if damage == 'one entry':
        with closing(sqlite3.connect(database)) as connection, connection:
            connection.execute('UPDATE files SET fingerprint = zeroblob(128) WHERE rowid = 2')
    else:
        database.write_bytes(database.read_bytes()[:5000] if damage == 'cut' else b'x' * 5000)
    assert (fingerprints_of(paths) == expected).all()
    decoded.clear()
    assert (fingerprints_of(paths) == expected).all()
    assert not decoded
    assert 'cached' not in caplog.text


def test_an_unwritable_cache_is_survived(tmp_path):
    (tmp_path / 'cache').touch()
    assert (fingerprints_of(saved(tmp_path, frames := draw(2), '.png')) == taken(frames)).all()


def test_processes_share_the_cache_and_load_no_torch(tmp_path, decoded):
    paths = saved(tmp_path, draw(12))
    program = (
        'import sys; from mmnight.datasets import copies, fingerprints; fingerprints._BATCH = 1;'
        'fingerprints.fingerprints_of(sys.argv[1:]); sys.exit("torch" in sys.modules)'
    )
    processes = [subprocess.Popen([sys.executable, '-c', program, *paths[start : start + 6]]) for start in (0, 3, 6)]
    assert [process.wait() for process in processes] == [0, 0, 0]
    assert fingerprints_of(paths).any(1).all()
    assert not decoded


@pytest.mark.parametrize('change', CHANGES)
def test_copies_of_the_darkest_real_frames_are_found(night, change):
    copies = taken(CHANGES[change](read_image(path)) for path in night[:100])
    least = 0.95 if change == 'full range read as limited' else 0.99  # which leaves a few of them blank
    assert np.mean(find_copies(copies, fingerprints_of(night[:100])) == range(100)) >= least


def test_the_darkest_real_frames_are_found_in_a_small_video(night, tmp_path):
    with av.open(tmp_path / 'clip.mp4', 'w') as video:
        stream = video.add_stream('libx264', 30, {'crf': '30'}, width=320, height=180)
        for path in night[:100]:
            video.mux(stream.encode(av.VideoFrame.from_ndarray(resize(read_image(path), 320, 180), 'bgr24')))
        video.mux(stream.encode())
    with av.open(tmp_path / 'clip.mp4') as video:
        copies = taken(frame.to_ndarray(format='bgr24') for frame in video.decode(video=0))
    assert np.mean(find_copies(copies, fingerprints_of(night[:100])) == range(100)) >= 0.99


def test_real_night_frames_are_not_copies_even_behind_one_dashboard(night):
    dashboard = read_image(night[-1])[270:]
    frames = (np.vstack([read_image(path)[:270], dashboard]) for path in night[:600])
    for rows in fingerprints_of(night), taken(with_text(frame, '2027/01/05 48 km/h', (10, 25)) for frame in frames):
        assert (find_copies(rows[::2], rows[1::2]) == -1).all()


def test_the_real_duplicate_in_dhaka_is_found(real_data):
    train, valid = (sorted((real_data / 'dhaka-mini' / split / 'images').iterdir()) for split in ('train', 'valid'))
    found = find_copies(*(fingerprints_of(list(map(str, paths))) for paths in (train, valid)))
    pairs = [(train[place].name[:9], valid[found[place]].name[:9]) for place in np.flatnonzero(found >= 0)]
    assert pairs == [('Numan_-39', 'Pias--204')]
