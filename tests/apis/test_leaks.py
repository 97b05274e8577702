"""No scored frame is trained on, by this run or by any before it; and detections stay with their pictures."""

import json
import shutil

import cv2
import numpy as np
import pytest
import torch

from mmnight import apis
from mmnight.config.files import read_config
from mmnight.datasets import transforms, views
from mmnight.engine.inputs import training_inputs
from mmnight.errors import UserError
from tests import formats
from tests.support import edited_copy
from tests.teams import nights, write_video

SMOKE = dict(preset='smoke', precision='fp32')
CLASSES = ['car', 'person', 'traffic light', 'traffic sign', 'truck']


@pytest.fixture(autouse=True)
def here(tmp_path, monkeypatch, caplog):
    monkeypatch.chdir(tmp_path)
    caplog.set_level('INFO', 'mmnight')


@pytest.fixture
def decoded(monkeypatch):
    """The files that training reads."""
    paths, read = [], transforms.read_image
    for module in (transforms, views):
        monkeypatch.setattr(module, 'read_image', lambda path: paths.append(path) or read(path))
    return paths


def save_again(original, copy, size=None):
    image = cv2.imread(str(original))
    copy.parent.mkdir(parents=True, exist_ok=True)
    cv2.imwrite(
        str(copy),
        cv2.resize(image, size or image.shape[1::-1], interpolation=cv2.INTER_AREA),
        [cv2.IMWRITE_JPEG_QUALITY, 70],
    )
    return copy


def film(folder, seeds, opening=()):
    for seed in seeds:
        write_video(folder / f'{seed}.mp4', [*opening, *nights(4, seed)], fps=0.5)
    return folder


def held_out(run):
    return {name.partition('-')[0] for name in json.loads((run.work_dir / 'predictions/night.frames.json').read_text())}


def test_a_scored_frame_that_was_saved_again_leaves_training_and_is_counted(scenes, tmp_path, decoded, caplog):
    root = shutil.copytree(scenes, tmp_path / 'data')
    copy = save_again(min(root.glob('images/100k/val/*')), min(root.glob('images/100k/train/*')))
    run = apis.train('day_only_bdd', source=root, **SMOKE)
    assert len({path for path in decoded if '/train/' in path}) == 9
    assert str(copy) not in decoded
    assert run.metrics['day']['images'] == 5
    assert 'also in val: 1' in caplog.text


@pytest.mark.parametrize('config', ['night_bdd', 'cl_ewc_2w_bdd'])
def test_nor_is_a_resized_copy_pseudo_labelled_or_a_style(scenes, burn_in, tmp_path, config):
    for number, image in enumerate(nights(3, 5)):
        (tmp_path / 'dark').mkdir(exist_ok=True)
        cv2.imwrite(f'dark/{number}.jpg', image)
    save_again(max(scenes.glob('images/100k/val/*')), tmp_path / 'dark/other name.png', (112, 112))
    flags = dict(source=scenes, targets=['dark'], target_val=scenes, from_checkpoint=burn_in / 'model.pth')
    saved = read_config(apis.train(config, **flags, **SMOKE).work_dir / 'config.py')
    assert training_inputs(saved)[1].frames.names.tolist() == ['0.jpg', '1.jpg', '2.jpg']


def test_a_parent_stays_clear_of_what_its_child_is_scored_on(scenes, tmp_path, decoded):
    original = min(scenes.glob('images/100k/train/*'))
    scene = ('x.jpg', cv2.imread(str(original)), [('car', 1, 1, 30, 30)])
    val = formats.write_coco(tmp_path / 'other', dict(val=[scene]), ['car'])
    apis.train('day_longer_bdd', source=scenes, targets=[f'other={val}'], **SMOKE)
    assert str(original) not in decoded


@pytest.mark.parametrize('others', [120, 20])
def test_a_checkpoint_knows_its_parents_frames(smoke, scenes, tmp_path, others, caplog):
    """Only the parent reads the night training frames."""
    first = smoke('night_only_bdd').work_dir / 'model.pth'
    last = apis.train('day_longer_bdd', source=scenes, from_checkpoint=first, **SMOKE).work_dir / 'model.pth'
    copy = cv2.resize(cv2.imread(str(max(scenes.glob('images/100k/train/*')))), (192, 128))
    val = [*formats.draw(others, 7), ('new name.jpg', copy, [('car', 1, 1, 30, 30)])]
    flags = dict(SMOKE, source=scenes, target_val=formats.write_coco(tmp_path / 'val', dict(val=val), CLASSES))
    if others == 20:
        for command in (
            lambda: apis.test('day_longer_bdd', last, **flags),
            lambda: apis.train('day_longer_bdd', from_checkpoint=last, work_dir='next', dry_run=True, **flags),
        ):
            with pytest.raises(UserError, match=r'was trained on 1 of the 21 frames of night val.*new name\.jpg'):
                command()
    else:
        tested = apis.test('day_longer_bdd', last, **flags)
        assert tested.metrics['night']['images'] == 120
        assert 'trained on: 1' in caplog.text
        again = apis.test(tested.work_dir / 'config.py', smoke('day_only_bdd').work_dir / 'model.pth')
        assert len(apis.report([again.work_dir, tested.work_dir]).findings.domains['night'].truth) == 120


def test_the_record_is_compact_and_a_checkpoint_without_one_says_so(burn_in, scenes, tmp_path, caplog):
    checkpoint = torch.load(burn_in / 'model.pth', weights_only=True)
    assert checkpoint['meta'].pop('trained_on')['frames'].nbytes <= 10 * 256
    torch.save(checkpoint, 'old.pth')
    apis.test('day_only_bdd', 'old.pth', source=scenes, **SMOKE)
    assert 'old.pth has no record' in caplog.text


def test_a_drive_that_the_starting_weights_have_met_is_not_held_out(scenes, burn_in, tmp_path):
    def train(name, start, **options):
        flags = dict(source=scenes, targets=[tmp_path / 'videos'], from_checkpoint=start / 'model.pth', work_dir=name)
        return apis.train('night_bdd', cfg_options=options, **flags, **SMOKE)

    film(tmp_path / 'videos', range(6))
    first = train('first', burn_in, **{'targets.night.sampling.hold_out': 0})
    for video in (tmp_path / 'videos').iterdir():
        video.rename(video.with_stem(f'old {video.stem}'))
    film(tmp_path / 'videos', [6])
    assert held_out(train('second', first.work_dir, **{'targets.night.sampling.hold_out': 0.5})) == {'6.mp4'}


def test_clips_that_open_on_black_train_and_a_message_names_the_video_and_the_time(scenes, burn_in, tmp_path, caplog):
    flags = dict(SMOKE, source=scenes, from_checkpoint=burn_in / 'model.pth', dry_run=True)
    black = [np.zeros((128, 224, 3), np.uint8)]
    apis.train('night_bdd', targets=[film(tmp_path / 'black', range(2), black)], **flags)
    assert 'unlabelled of night: 5 images\n' in caplog.text

    scored = [nights(1, 9)[0], cv2.imread(str(min(scenes.glob('images/100k/val/*'))))]
    videos = film(tmp_path / 'leaky', [0], scored)
    apis.train('night_bdd', targets=[videos], **flags)
    assert f'{videos}/0.mp4 at 0:00:02 shows the same as {scenes}' in caplog.text


def test_the_log_says_how_many_rides_labelled_splits_share(tmp_path, caplog):
    splits = {split: formats.draw(4, seed) for seed, split in enumerate(['train', 'val'])}
    splits['val'][:3] = [(f'00000000-0000010{n}.jpg', *scene[1:]) for n, scene in enumerate(splits['val'][:3])]
    apis.train('faster_rcnn_bdd', source=formats.write_coco(tmp_path / 'data', splits, CLASSES), dry_run=True, **SMOKE)
    assert 'bdd val shares 1 rides with training, which hold 3 of its 4 frames' in caplog.text


def test_report_refuses_images_that_changed_under_their_names_but_not_ones_saved_again(scenes, burn_in, tmp_path):
    root = shutil.copytree(scenes, tmp_path / 'data')
    run = apis.train('day_longer_bdd', source=root, from_checkpoint=burn_in / 'model.pth', **SMOKE)
    first, second, *_ = sorted(root.glob('images/100k/val/*'))
    save_again(first, first)
    assert apis.report([run.work_dir]).findings.domains['day']
    shutil.copy(second, first)
    with pytest.raises(UserError, match=f'such as {first.name}, no longer show'):
        apis.report([run.work_dir])
    with pytest.raises(UserError, match='no longer show'):
        apis.train('day_longer_bdd', source=root, from_checkpoint=burn_in / 'model.pth', resume=True, **SMOKE)


def test_report_and_sample_refuse_videos_that_changed_under_their_names(team, tmp_path):
    run, videos = team.adapted('rtmdet'), tmp_path / 'videos'
    for number in range(3):
        write_video(videos / f'car {number}/ride.mp4', nights(6, 50 + number), fps=0.5)
    for command in (lambda: apis.report([run], targets=[videos]), lambda: apis.sample(run, 'out', targets=[videos])):
        with pytest.raises(UserError, match=r'ride\.mp4-000000\.jpg, no longer show'):
            command()


def test_a_finished_run_does_not_give_scores_that_are_out_of_date(burn_in, scenes, tmp_path):
    flags = dict(SMOKE, work_dir=burn_in, resume=True)
    edited = edited_copy(scenes, tmp_path / 'edited', lambda frames: frames[0]['labels'].pop(), split='val')
    with pytest.raises(UserError, match='out of date: the validation labels of day have changed'):
        apis.train('day_only_bdd', source=edited, **flags)
    with pytest.raises(UserError, match='out of date: its test_cfg'):
        apis.train('day_only_bdd', source=scenes, cfg_options={'model.test_cfg.score_thr': 0.5}, **flags)


def test_inspect_counts_copies_of_validation_frames(scenes, tmp_path):
    root = shutil.copytree(scenes, tmp_path / 'data')
    assert 'also_in_val' not in apis.inspect(root)['splits']['train']['problems']
    scored, trained = (sorted(root.glob(f'images/100k/{split}/*')) for split in ('val', 'train'))
    shutil.copy(scored[0], trained[0])
    save_again(scored[-1], trained[1], (112, 64))
    report = apis.inspect(root)
    assert report['splits']['train']['problems']['also_in_val'] == 2
    assert report['examples']['also_in_val'] == [path.name for path in trained[:2]]


def test_the_log_counts_unused_files(scenes, tmp_path, caplog):
    formats.write_text((root := shutil.copytree(scenes, tmp_path / 'data')) / 'licence.pdf', '')
    apis.train('day_only_bdd', source=root, dry_run=True, **SMOKE)
    assert f'{root} has unused files (' in caplog.text


def stills(root, images):
    scenes = [(f'{number}.jpg', image, [('car', 1, 1, 30, 30)]) for number, image in enumerate(images)]
    return formats.write_coco(root, dict(val=scenes), CLASSES)


def test_stills_from_between_the_sampled_frames_of_a_trained_video_are_not_scored(scenes, burn_in, tmp_path):
    video = write_video(tmp_path / 'videos/a.mp4', nights(40, 0), fps=2)
    flags = dict(SMOKE, source=scenes)
    model = (
        apis.train('night_bdd', targets=[video.parent], from_checkpoint=burn_in / 'model.pth', **flags).work_dir
        / 'model.pth'
    )
    trained = stills(tmp_path / 'early', nights(40, 0)[5:7])
    for data in (dict(targets=[video.parent], target_val=trained), dict(targets=[trained])):
        with pytest.raises(UserError, match='was trained on 2 of the 2 frames'):
            apis.test('night_bdd', model, **data, **flags)
    held_out_end = stills(tmp_path / 'late', nights(40, 0)[37:39])
    assert apis.test('night_bdd', model, targets=[held_out_end], **flags).metrics['night']['images'] == 2


def test_labelled_frames_hold_out_their_video_in_any_target(scenes, burn_in, tmp_path):
    targets = [f'{name}={film(tmp_path / name, seeds)}' for name, seeds in dict(a=range(4), b=[7, 8]).items()]
    flags = dict(SMOKE, source=scenes, from_checkpoint=burn_in / 'model.pth', cfg_options={'self_training.warmup': 3})
    options = dict(targets=targets, target_val=stills(tmp_path / 'val', [nights(4, seed)[1] for seed in range(2)]))
    saved = read_config(apis.train('night_bdd', **options, **flags).work_dir / 'config.py')
    assert not {name[0] for name in training_inputs(saved)[1].frames.names} & {'0', '1'}


def test_a_drive_that_was_held_out_from_the_starting_weights_stays_held_out(scenes, burn_in, tmp_path):
    flags = dict(SMOKE, source=scenes, targets=[tmp_path / 'videos'])
    film(tmp_path / 'videos', range(2))
    first = apis.train('night_bdd', from_checkpoint=burn_in / 'model.pth', work_dir='first', **flags)
    film(tmp_path / 'videos', range(2, 20))
    afresh = apis.train('night_bdd', from_checkpoint=burn_in / 'model.pth', work_dir='afresh', **flags)
    second = apis.train('night_bdd', from_checkpoint=first.work_dir / 'model.pth', work_dir='second', **flags)
    assert not held_out(first) & held_out(afresh)
    assert held_out(first) <= held_out(second)
