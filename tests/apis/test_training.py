import json
import shutil

import cv2
import pytest
import torch
from mmengine.config import Config

from mmnight import apis
from mmnight.config.schema import RECIPE_KEYS
from mmnight.datasets.readers.bdd import DAY_NIGHT_CLASSES
from mmnight.errors import UserError
from tests.support import SUMMARY, changed, edited_copy, pycocotools_scores, weights

ORACLES = ['night_only_bdd', 'oracle_bdd']
OTHERS = [
    *('day_only_bdd', 'day_longer_bdd', 'fourier_ft_bdd', 'translated_ft_bdd', 'enhanced_test_bdd'),
    *('cl_full_bdd', 'ewc_bdd', 'cl_ewc_bdd', 'cl_ewc_2w_bdd', 'cl_ewc_2w_frcnn_bdd'),
    *('cl_ewc_2w_no_contrast_bdd', 'cl_ewc_2w_symmetric_bdd', 'night_bdd', 'night_frcnn_bdd', 'night_2pcnet'),
    'night_adapters_bdd',
]


@pytest.fixture(scope='module')
def stand_ins(scenes, tmp_path_factory):
    """Every frame as a translator might leave it: inverted, at another size, in another format."""
    folder = tmp_path_factory.mktemp('stand_ins')
    for path in scenes.rglob('*.jpg'):
        cv2.imwrite(str(folder / f'{path.stem}.png'), cv2.resize(255 - cv2.imread(str(path)), (100, 100)))
    return str(folder)


@pytest.fixture(scope='module')
def other_night_labels(scenes, tmp_path_factory):
    def edit(frames):
        for number, frame in enumerate(frames):
            if frame['attributes']['timeofday'] == 'night':
                box = {'category': ('bus', 'sledge')[number % 2], 'box2d': dict(x1=10, y1=10, x2=90, y2=70)}
                frame['labels'] = [box] * (number % 3)

    copy = tmp_path_factory.mktemp('relabelled')
    edited_copy(edited_copy(scenes, copy / 'first', edit, 'train'), copy / 'both', edit, 'val')
    return copy / 'both'


@pytest.mark.parametrize('config', OTHERS + ORACLES)
def test_each_code_path_runs_and_night_labels_reach_only_the_oracles(smoke, stand_ins, other_night_labels, config):
    options = {key: stand_ins for key in ('translated', 'enhanced') if config.startswith(key)}
    run = smoke(config, options=options)
    assert {name: scores['images'] for name, scores in run.metrics.items()} == {'day': 5, 'night': 4}
    again = smoke(config, f'{config}-relabelled', options, source=other_night_labels)
    assert bool(changed(weights(run.work_dir), weights(again.work_dir))) == (config in ORACLES)
    assert run.metrics['night']['protocol'] != again.metrics['night']['protocol']


def test_a_finished_run_holds_what_the_docs_say(smoke):
    run = smoke('cl_ewc_2w_bdd').work_dir
    files = {path.name for path in run.iterdir() if path.is_file() and path.name != '.lock'}
    assert files == {'config.py', 'model.pth', 'metrics.json', 'run.json', 'iter_2.pth', 'iter_4.pth'}
    config = Config.fromfile(run / 'config.py').to_dict()
    assert not config.keys() & set(RECIPE_KEYS)

    model = torch.load(run / 'model.pth', weights_only=True)
    assert model.keys() == {'meta', 'state_dict'}
    meta, classes = model['meta'], list(DAY_NIGHT_CLASSES)
    assert (meta['format_version'], meta['domains'], meta['classes']) == (1, dict(day=classes, night=classes), classes)
    assert meta['config'] == config

    night = json.loads((run / 'metrics.json').read_text())['night']
    assert night.keys() == {'images', *SUMMARY, 'per_class', 'protocol'}
    assert night['protocol'].keys() == {'split', 'release', 'labels'}
    (scalars,) = run.glob('*/vis_data/scalars.json')
    logged = {key for line in scalars.read_text().splitlines() for key in json.loads(line)}
    assert logged >= {'loss_cl', 'loss_ewc', 'spread', 'loss_cls', 'loss_bbox', 'night/AP50'}


def test_a_runs_scores_equal_pycocotools_and_the_score_and_test_commands(smoke, scenes, tmp_path):
    run = smoke('day_only_bdd', 'learnt', {'train_cfg.max_iters': 150, 'default_hooks.checkpoint.interval': 150})
    assert run.metrics['day']['AP50'] > 1
    frames = json.loads((scenes / 'labels/bdd100k_labels_images_val.json').read_text())[:5]
    truth = [
        dict(
            image_id=image,
            category_id=DAY_NIGHT_CLASSES.index(label['category']) + 1,
            bbox=[(b := label['box2d'])['x1'], b['y1'], b['x2'] - b['x1'] + 1, b['y2'] - b['y1'] + 1],
        )
        for image, frame in enumerate(frames, start=1)
        for label in frame['labels']
    ]
    summary, _ = pycocotools_scores(range(1, 6), range(1, 10), truth, str(run.work_dir / 'predictions/day.json'))
    assert {key: run.metrics['day'][key] for key in SUMMARY} == pytest.approx(summary)
    for domain in ('day', 'night'):
        assert apis.score(scenes, run.work_dir / f'predictions/{domain}.json', domain=domain) == run.metrics[domain]

    model = run.work_dir / 'model.pth'
    only_val = shutil.copytree(scenes, tmp_path / 'val only', ignore=shutil.ignore_patterns('*train*'))
    flags = dict(
        source=only_val, preset='smoke', precision='fp32', out=tmp_path / 'out.pkl', show_dir=tmp_path / 'shown'
    )
    assert apis.test('cl_ewc_2w_bdd', model, work_dir=tmp_path / 'a', **flags).metrics == run.metrics
    assert (tmp_path / 'out.pkl').is_file()
    assert [len(list(tmp_path.glob(f'shown/{domain}/*.jpg'))) for domain in ('day', 'night')] == [5, 4]
    with pytest.raises(UserError, match='Give another --show-dir'):
        apis.test('cl_ewc_2w_bdd', model, work_dir=tmp_path / 'c', **dict(flags, out=None))
    assert apis.test(run.work_dir / 'config.py', model, work_dir=tmp_path / 'b').metrics == run.metrics


def test_a_checkpoints_class_order_and_normalisation_win(smoke, scenes, tmp_path):
    options = {'source.bdd.classes': DAY_NIGHT_CLASSES[::-1], 'model.data_preprocessor.mean': [0, 0, 0]}
    run = smoke('day_only_bdd', 'reordered', options)
    flags = dict(source=scenes, preset='smoke', precision='fp32', work_dir=tmp_path)
    apis.test('day_only_bdd', run.work_dir / 'model.pth', **flags)
    assert (tmp_path / 'predictions/day.json').read_text() == (run.work_dir / 'predictions/day.json').read_text()


def test_enhanced_images_change_the_night_predictions_alone(smoke, burn_in, stand_ins):
    run = smoke('enhanced_test_bdd', options={'enhanced': stand_ins}).work_dir
    assert not changed(weights(run), weights(burn_in))
    same = [
        (run / file).read_text() == (burn_in / file).read_text()
        for file in ('predictions/day.json', 'predictions/night.json')
    ]
    assert same == [True, False]
    boxes = [result['bbox'] for result in json.loads((run / 'predictions/night.json').read_text())]
    assert max(x + width for x, _, width, _ in boxes) > 150  # in the labelled image's pixels, not the copy's


def test_translated_images_take_the_place_of_day_images_or_of_fourier_twins(smoke, stand_ins):
    for config in ('translated_ft_bdd', 'cl_ewc_2w_bdd'):
        first, second = (
            smoke(config, f'{config}-{bool(folder)}', {'translated': folder}).work_dir for folder in (stand_ins, None)
        )
        assert changed(weights(first), weights(second))


def test_a_plain_folder_gives_styles_and_cannot_be_scored(smoke, tmp_path, scenes, caplog):
    for path in sorted(scenes.glob('images/100k/train/*'))[10:]:
        shutil.copy(path, tmp_path)
    with caplog.at_level('INFO', 'mmnight'):
        run = smoke('cl_ewc_2w_bdd', 'plain folder', targets=[tmp_path])
    assert not changed(weights(run.work_dir), weights(smoke('cl_ewc_2w_bdd').work_dir))
    assert (run.metrics['night']['images'], run.metrics['night']['AP']) == (0, None)
    assert 'night cannot be scored' in caplog.text


def test_only_the_images_that_ran_are_scored(burn_in, scenes, tmp_path):
    root = shutil.copytree(scenes, tmp_path / 'subset')
    min(root.glob('images/100k/val/*')).unlink()
    result = apis.test('day_only_bdd', burn_in / 'model.pth', source=root, preset='smoke', work_dir=tmp_path / 'out')
    fewer = edited_copy(scenes, tmp_path / 'fewer', lambda frames: frames.pop(0), 'val')
    assert result.metrics['day'] == apis.score(fewer, tmp_path / 'out/predictions/day.json', domain='day')


@pytest.mark.long
def test_one_full_size_iteration_of_the_papers_config(real_data, tmp_path):
    short = {'train_cfg.max_iters': 1, 'train_dataloader.batch_size': 2}
    options = short | {f'parent.{key}': value for key, value in short.items()}
    options |= {'contrastive.pairs': 2, 'contrastive.fisher_images': 2}
    options['model.backbone.init_cfg.checkpoint'] = 'timm/resnet50.tv_in1k'
    run = apis.train('cl_ewc_2w_bdd', source=real_data / 'bdd100k-720p', work_dir=tmp_path / 'run', cfg_options=options)
    assert run.metrics['day']['images'] == 22
    assert 'backbone.layer4.2.conv3.weight' in changed(weights(run.work_dir), weights(tmp_path / 'day_only_bdd'))


def test_anchors_shrink_with_the_input_and_trained_weights_keep_theirs(smoke, burn_in):
    def scales(run):
        return Config.fromfile(run / 'config.py').model.bbox_head.anchor_generator.scales

    half = {'pipeline.size': (80, 48)}
    small = smoke('day_only_bdd', 'half size', half).work_dir
    assert scales(small) == [scale / 2 for scale in scales(burn_in)]
    assert scales(smoke('day_longer_bdd', 'half size child', half).work_dir) == scales(burn_in)
    assert scales(smoke('day_longer_bdd', 'from half', from_checkpoint=small / 'model.pth').work_dir) == scales(small)
