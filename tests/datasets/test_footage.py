import os
import shutil
from pathlib import Path

import cv2
import numpy as np
import pytest

from mmnight import apis
from mmnight.cli.main import main
from mmnight.datasets import clips
from mmnight.datasets.domains import Domain
from mmnight.datasets.readers.unlabelled import Sampling
from mmnight.datasets.rides import rides_of
from mmnight.datasets.variety import varied
from mmnight.datasets.video import Video
from mmnight.errors import UserError
from tests.formats import write_coco
from tests.support import write_image
from tests.teams import nights, write_video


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


@pytest.mark.parametrize(('every', 'numbers'), [(2, [0, 24, 48, 60, 84]), (0.5, list(range(0, 90, 5)))])
def test_one_frame_is_taken_from_each_span_and_it_is_the_frame_of_that_number(tmp_path, every, numbers):
    """The encoder puts a keyframe at every twelfth frame. Where that is often enough, only those are decoded."""
    (scene,) = nights(1, 0)
    video = Video.open(write_video(tmp_path / 'a.mp4', (np.roll(scene, n, axis=1) for n in range(90)), fps=10))
    whole, sampled = dict(video.frames()), dict(video.sampled(every))
    assert list(sampled) == numbers
    assert all(np.array_equal(image, whole[number]) for number, image in sampled.items())


@pytest.mark.parametrize('light', [1, 0.25])
def test_a_standstill_gives_one_frame_however_noisy_and_a_dark_drive_gives_all(tmp_path, light):
    rng, scenes = np.random.default_rng(0), nights(4, 0)
    shown = [scenes[n] * light + rng.normal(0, 2, scenes[n].shape) for n in (0, 1, 1, 1, 1, 2, 3)]
    write_video(tmp_path / 'a.mp4', [image.clip(0, 255).astype(np.uint8) for image in shown], fps=0.5)
    assert frames(tmp_path / 'a.mp4', hold_out=0).names.tolist() == [f'a.mp4-{n:06d}.jpg' for n in (0, 1, 5, 6)]


def test_whole_videos_are_held_out_and_a_copy_cannot_be_on_both_sides(videos):
    for number, path in enumerate(sorted(videos.rglob('*.MP4'))):
        shutil.copy(path, videos / f'zz copy {number}.mp4')
    train, val = frames(videos, hold_out=0.4), frames(videos, 'val', hold_out=0.4)
    rides = rides_of([*train.names, *val.names])
    assert (len(train), len(val), train.problems) == (12, 8, dict(copied_video=5))
    assert (len(set(rides[:12])), len(set(rides[12:])), len(set(rides))) == (3, 2, 5)


def test_a_scrap_does_not_stand_in_for_the_held_out_share(videos):
    write_image(videos / 'thumbnail.jpg')
    write_video(videos / 'scrap.mp4', nights(1, 8), fps=0.5)
    assert len(frames(videos, 'val', hold_out=0.15)) == 5


def test_labelled_frames_stay_out_of_training_when_a_video_is_added(tmp_path):
    write_video(tmp_path / 'videos/a.mp4', nights(10, 0), fps=0.5)
    labelled = [('a.mp4-000008.jpg', nights(1, 5)[0], [('car', 1, 1, 9, 9)])]
    domain = Domain(str(tmp_path / 'videos'), val=str(write_coco(tmp_path / 'labels', dict(val=labelled), ['car'])))
    assert domain.frames().names.tolist() == [f'a.mp4-{n:06d}.jpg' for n in range(8)]
    write_video(tmp_path / 'videos/b.mp4', nights(2, 1), fps=0.5)
    assert domain.frames().names.tolist() == ['b.mp4-000000.jpg', 'b.mp4-000001.jpg']


def test_where_keyframes_turn_out_too_far_apart_the_rest_is_decoded_whole(tmp_path, monkeypatch):
    (scene,) = nights(1, 0)
    video = Video.open(write_video(tmp_path / 'a.mp4', (np.roll(scene, n, axis=1) for n in range(40)), fps=10))
    monkeypatch.setattr(Video, '_has_keyframes_within', lambda *_: True)
    assert [number for number, _ in video.sampled(0.5)] == list(range(0, 40, 5))


def test_a_lone_video_or_folder_holds_out_its_end_and_images_only_if_asked(videos, tmp_path):
    assert frames(videos / 'day 0/0.MP4', 'val').names.tolist() == ['0.MP4-000003.jpg']
    for number in range(1, 11):
        write_image(tmp_path / f'images/{number}.png', seed=number)
    assert len(frames(tmp_path / 'images')) == 10
    assert frames(tmp_path / 'images', 'val', hold_out=0.2).names.tolist() == ['10.png', '9.png']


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
    writer = cv2.VideoWriter(str(cut := videos / 'cut.avi'), cv2.VideoWriter.fourcc(*'MJPG'), 0.5, (224, 128))
    for image in nights(20, 7):
        writer.write(image)
    writer.release()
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
