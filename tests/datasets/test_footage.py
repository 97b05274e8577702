import os
from pathlib import Path

import cv2
import numpy as np
import pytest

from mmnight import apis
from mmnight.cli.main import main
from mmnight.datasets import clips
from mmnight.datasets.domains import Domain
from mmnight.datasets.readers.unlabelled import Sampling
from mmnight.datasets.variety import varied
from mmnight.errors import UserError
from tests.teams import nights, write_video
from tests.videos import encode


@pytest.fixture(autouse=True)
def own_cache(tmp_path, monkeypatch):
    monkeypatch.setenv('MMNIGHT_CACHE', str(tmp_path / 'cache'))


@pytest.fixture
def videos(tmp_path):
    for number in range(5):
        write_video(tmp_path / f'videos/day {number % 2}/{number}.MP4', nights(4, number), fps=0.5)
    return tmp_path / 'videos'


def frames(path, split='train', **sampling):
    return Domain(str(path), split=split, sampling=Sampling(**sampling)).frames()


@pytest.mark.parametrize('light', [1, 0.25])
def test_a_standstill_gives_one_frame_however_noisy_and_a_dark_drive_gives_all(tmp_path, light):
    rng, scenes = np.random.default_rng(0), nights(4, 0)
    shown = [scenes[n] * light + rng.normal(0, 2, scenes[n].shape) for n in (0, 1, 1, 1, 1, 2, 3)]
    write_video(tmp_path / 'a.mp4', [image.clip(0, 255).astype(np.uint8) for image in shown], fps=0.5)
    assert frames(tmp_path / 'a.mp4', hold_out=0).names.tolist() == [f'a.mp4-{n:06d}.jpg' for n in (0, 1, 5, 6)]


def test_a_video_whose_name_is_not_utf8_gives_frames_that_json_can_name(tmp_path):
    write_video(tmp_path / 'a.mp4', nights(2, 0), fps=0.5).rename(tmp_path / os.fsdecode(b'caf\xe9.mp4'))
    assert frames(tmp_path, hold_out=0).names.tolist() == ['caf%E9.mp4-000000.jpg', 'caf%E9.mp4-000001.jpg']


def test_only_what_is_new_changed_or_lost_is_sampled_again(videos, monkeypatch):
    sample, sampled = clips._sample, []
    monkeypatch.setattr(clips, '_sample', lambda video, *rest: sampled.append(video.path.name) or sample(video, *rest))
    first = frames(videos, hold_out=0)
    moved = videos.rename(videos.with_name('moved'))
    assert frames(moved, hold_out=0).paths.tolist() == first.paths.tolist()
    assert len(sampled) == 5
    write_video(moved / 'day 0/2.MP4', nights(3, 9), fps=0.5)
    Path(first.paths[0]).unlink()
    Path(first.paths[-1]).with_name('index.json').unlink()  # as a kill would leave it
    assert len(frames(moved, hold_out=0)) == 19
    assert sorted(sampled[5:]) == ['0.MP4', '2.MP4', '3.MP4']


def test_the_frames_and_the_cache_are_bounded(videos, tmp_path, monkeypatch):
    frames(videos)
    monkeypatch.setattr(clips, 'CACHE_GB', 0)
    for entry in (tmp_path / 'cache/frames').iterdir():
        os.utime(entry, (0, 0))
    few = frames(videos, hold_out=0, most_frames=12)
    assert len(few) == 10
    assert sorted(map(str, (tmp_path / 'cache').rglob('*.jpg'))) == sorted(few.paths.tolist())


def test_inspect_names_unreadable_clips_and_keeps_the_rest(videos, tmp_path, capsys):
    (videos / 'empty.mov').touch()
    (videos / 'gone.mp4').symlink_to('nowhere')
    cut = encode(videos / 'cut.avi', 60, fps=1, codec='mjpeg')
    cut.write_bytes(cut.read_bytes()[: cut.stat().st_size // 2])
    report = apis.inspect(videos)
    files = list((tmp_path / 'cache').rglob('*.jpg'))
    assert report['videos']['unreadable'] == ['cut.avi', 'empty.mov', 'gone.mp4']
    assert report['videos']['frames'] == len(files) == sum(split['images'] for split in report['splits'].values()) > 25
    assert report['videos']['megabytes'] == sum(file.stat().st_size for file in files) / 10**6
    levels = [cv2.imread(str(file), cv2.IMREAD_GRAYSCALE).mean() for file in files]
    assert report['videos']['brightness']['median'] == pytest.approx(np.median(levels), abs=1)
    assert main(['inspect', str(videos)]) == 0
    assert 'empty.mov' in capsys.readouterr().out
    with pytest.raises(UserError, match='No frame could be read'):
        Domain(str(videos / 'empty.mov')).require_frames(labelled=False)


def test_varied_frames_cover_a_rare_look_too(tmp_path):
    looks = [0] * 20 + [1] * 3 + [2]
    paths = [str(tmp_path / f'{number}.png') for number in range(len(looks))]
    for number, look in enumerate(looks):
        cv2.imwrite(paths[number], nights(3, 0)[look] // 2 + number % 3)
    assert [looks[place] for place in varied(paths, 3)] == [0, 1, 2]
