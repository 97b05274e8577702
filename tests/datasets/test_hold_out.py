import shutil

import cv2
import numpy as np
import pytest

from mmnight.datasets.domains import Domain
from mmnight.datasets.footage import Footage
from mmnight.datasets.readers.unlabelled import Sampling
from mmnight.datasets.video import Video
from mmnight.errors import UserError
from tests.formats import write_coco
from tests.support import write_image
from tests.teams import nights, write_video


def film(path, seed, count=4, fps=0.5, shrink=1):
    return write_video(
        path,
        [
            cv2.resize(image, None, fx=1 / shrink, fy=1 / shrink, interpolation=cv2.INTER_AREA)
            for image in nights(count, seed)
        ],
        fps,
    )


def names(path, split='train', val=None, **sampling):
    return Domain(str(path), split=split, val=val and str(val), sampling=Sampling(**sampling)).frames().names.tolist()


def videos(path, split='train', **settings):
    return {name.rpartition('-')[0] for name in names(path, split, **settings)}


def labelled(root, images):
    scenes = [(name, image, [('car', 1, 1, 9, 9)]) for name, image in images.items()]
    return write_coco(root, dict(val=scenes), ['car'])


def test_small_copies_go_with_their_clips(tmp_path):
    for number in range(6):
        film(tmp_path / f'clip{number}.mp4', number)
        film(tmp_path / f'small/clip{number}.mp4', number, shrink=2)
    train, held_out = ({name[-5] for name in videos(tmp_path, split)} for split in ('train', 'val'))
    assert held_out
    assert sorted([*train, *held_out]) == list('012345')


def test_so_do_renamed_copies_that_start_elsewhere_and_stills_from_between_the_sampled_frames(tmp_path):
    for number, name in enumerate(['ash', 'birch', 'cedar', 'elm']):
        film(tmp_path / f'{name}.mp4', number, count=13, fps=2)
        write_video(
            tmp_path / f'export {name[::-1]}.mp4', [cv2.resize(i, (168, 96)) for i in nights(13, number)[1:]], 2
        )
        cv2.imwrite(str(tmp_path / f'shot {name[1:]}.png'), nights(13, number)[2])
    trained, held_out = ' '.join(names(tmp_path)), ' '.join(names(tmp_path, 'val'))
    sides = []
    for name in ['ash', 'birch', 'cedar', 'elm']:
        is_held_out = f'{name}.mp4' in held_out or name[::-1] in held_out
        sides.append(is_held_out)
        assert [word in trained for word in (f'{name}.mp4', name[::-1], f'shot {name[1:]}')] == [not is_held_out] * 3
    assert 0 < sum(sides) < 4


def test_a_drive_is_held_out_with_all_its_minutes_and_both_cameras(tmp_path):
    for seed, (day, minute, camera) in enumerate(np.ndindex(3, 3, 2)):
        film(tmp_path / f'2026_031{day}_21{minute:02d}00_{seed:03d}{"FR"[camera]}.mp4', seed, count=2)
    (day,) = {name[:9] for name in videos(tmp_path, 'val')}
    assert len(videos(tmp_path, 'val')) == 6
    assert day not in {name[:9] for name in videos(tmp_path)}


def test_of_a_lone_drive_the_end_is_held_out_on_every_camera(tmp_path):
    for seed, (minute, camera) in enumerate(np.ndindex(5, 2)):
        film(tmp_path / f'{["front", "rear"][camera]}/20260310_21{minute:02d}00.mp4', seed, count=2)
    assert videos(tmp_path, 'val', hold_out=0.2) == {'front__20260310_210400.mp4', 'rear__20260310_210400.mp4'}
    assert len(names(tmp_path, hold_out=0.2)) == 16


def test_a_lone_video_or_folder_holds_out_its_end_and_images_only_if_asked(tmp_path):
    assert names(film(tmp_path / '0.MP4', 0), 'val') == ['0.MP4-000003.jpg']
    for number in range(1, 11):
        write_image(tmp_path / f'images/{number}.png', seed=number)
    assert len(names(tmp_path / 'images')) == 10
    assert names(tmp_path / 'images', 'val', hold_out=0.2) == ['10.png', '9.png']


def test_as_the_folder_grows_a_video_that_trained_is_never_held_out(tmp_path):
    stock = [film(tmp_path / f'stock/{number}.mp4', number, count=3) for number in range(16)]
    for trial in range(6):
        folder, trained = tmp_path / str(trial), set()
        folder.mkdir()
        for batch in np.split(np.random.default_rng(trial).permutation(stock), [8, 12]):
            for video in batch:
                shutil.copy2(video, folder)
            assert (held_out := videos(folder, 'val'))
            assert not held_out & trained
            trained |= videos(folder)


def test_a_copy_of_a_file_is_dropped_and_a_scrap_is_not_enough_to_hold_out(tmp_path):
    for number in range(8):
        film(tmp_path / f'{number}.mp4', number, count=4 if number < 3 else 1)
    shutil.copy(tmp_path / '0.mp4', tmp_path / 'again.mp4')
    assert Domain(str(tmp_path)).frames().problems == dict(copied_video=1)
    assert videos(tmp_path, 'val', hold_out=0.01) & {'0.mp4', '1.mp4', '2.mp4'}


@pytest.fixture
def folder(tmp_path):
    for number, name in enumerate('abc'):
        film(tmp_path / f'videos/{name}.mp4', number, count=12, fps=2)
    return tmp_path / 'videos'


@pytest.mark.parametrize('frame', [4, 6], ids=['sampled', 'between samples'])
def test_labelled_frames_hold_out_their_video_however_they_were_saved_and_named(folder, tmp_path, frame):
    still = list(Video.open(folder / 'b.mp4').frames())[frame].image
    val = labelled(tmp_path / 'labels', {'task_17.jpg': cv2.resize(still, (160, 160), interpolation=cv2.INTER_AREA)})
    assert videos(folder, val=val) == {'a.mp4', 'c.mp4'}


def test_and_when_the_video_has_moved(folder, tmp_path):
    frames = Footage.sample(folder, ['b.mp4'], 2, 100).frames()
    val = labelled(tmp_path / 'labels', {name: cv2.imread(path) for name, path in frames.items()})
    (folder / 'archive').mkdir()
    (folder / 'b.mp4').rename(folder / 'archive/tuesday.mp4')
    assert videos(folder, val=val) == {'a.mp4', 'c.mp4'}

    shutil.rmtree(folder / 'archive')
    with pytest.raises(UserError, match=r'b\.mp4-000000\.jpg, are from videos that cannot be found'):
        names(folder, val=val)
    assert videos(folder, val=val, hold_out=0) == {'a.mp4', 'c.mp4'}


def test_labelled_frames_from_elsewhere_hold_out_nothing_and_are_counted(folder, tmp_path):
    domain = Domain(str(folder), val=str(labelled(tmp_path / 'labels', {'other.jpg': nights(1, 99)[0]})))
    assert (len(domain.frames()), domain.frames().problems) == (9, dict(val_frame_in_no_video=1))


def test_of_a_lone_video_what_precedes_the_labelled_frames_trains_until_another_is_added(tmp_path):
    film(tmp_path / 'videos/a.mp4', 0, count=10)
    val = labelled(tmp_path / 'labels', {'a.mp4-000008.jpg': nights(10, 0)[8]})
    assert names(tmp_path / 'videos', val=val) == [f'a.mp4-{n:06d}.jpg' for n in range(8)]
    film(tmp_path / 'videos/b.mp4', 1, count=2)
    assert videos(tmp_path / 'videos', val=val) == {'b.mp4'}


def test_an_excerpt_does_not_hide_the_drive_that_it_was_cut_from(tmp_path):
    film(tmp_path / 'videos/long.mp4', 0, count=12)
    film(tmp_path / 'videos/other.mp4', 1)
    write_video(tmp_path / 'videos/near miss.mp4', nights(12, 0)[5:8], fps=0.5)
    val = labelled(tmp_path / 'labels', {'near miss.mp4-000001.jpg': nights(12, 0)[6]})
    assert videos(tmp_path / 'videos', val=val) == {'other.mp4'}


def test_a_labelling_tools_export_that_names_no_split_is_all_validation(folder, tmp_path):
    scenes = dict(default=[('x.jpg', nights(12, 1)[4], [('car', 1, 1, 9, 9)])])
    val = write_coco(tmp_path / 'export', scenes, ['car'], images='images', labels='annotations/instances_{}.json')
    assert (names(folder, 'val', val=val), videos(folder, val=val)) == (['x.jpg'], {'a.mp4', 'c.mp4'})


def test_the_cameras_folders_of_one_trip_stay_together(tmp_path):
    for seed, (trip, camera, frame) in enumerate(np.ndindex(3, 2, 2)):
        write_image(tmp_path / f'trip{trip}/{["front", "rear"][camera]}/{frame}.png', seed=seed)
    held_out = names(tmp_path, 'val', hold_out=0.01)
    assert (len(held_out), len({name[:5] for name in held_out})) == (4, 1)
