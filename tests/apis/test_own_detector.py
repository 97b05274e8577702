"""`mmnight train night --model`, on detectors that stock MMDetection trained."""

import json
import re
import shutil

import cv2
import numpy as np
import pytest
import torch
from mmdet.apis import inference_detector, init_detector
from mmdet.datasets import CocoDataset
from mmengine.config import Config
from pycocotools.coco import COCO

from mmnight import apis
from mmnight.cli.main import main
from mmnight.config.files import read_config
from mmnight.config.flags import Flags
from mmnight.config.recipe import Recipe
from mmnight.errors import UserError
from mmnight.evaluation import metric
from mmnight.models.weights import read_checkpoint
from tests import formats, teams
from tests.support import changed, pycocotools_scores, weights, write_json

KINDS = [kind if kind == 'rtmdet' else pytest.param(kind, marks=pytest.mark.long) for kind in teams.DETECTORS]


@pytest.mark.parametrize('kind', KINDS)
def test_a_stock_detector_goes_through_train_report_detect_and_export_and_back_to_stock(team, kind, tmp_path):
    (config, start), run = team.detector(kind), team.adapted(kind)
    assert changed(weights(run), weights(start.parent, start.name))

    page = apis.report([run], out=tmp_path / 'report.html').html.read_text()
    assert 'Detections are not accuracy' in page
    assert 'Largest disagreements' in page
    assert apis.detect(run / 'model.pth', team.videos, out=tmp_path / 'found', draw=False).frames == 18
    assert apis.export(run / 'model.pth', tmp_path / 'model.onnx').agreement.matched > 20

    stock = init_detector(Config(read_config(config)), str(run / 'model.pth'), palette='random', device='cpu')
    assert tuple(stock.dataset_meta['classes']) == teams.CLASSES
    image = cv2.imread(str(min(team.day.rglob('*.jpg'))))
    expected, found = (
        inference_detector(stock, image).pred_instances,
        apis.Detector(run / 'model.pth', precision='fp32')(image),
    )
    np.testing.assert_allclose(found.scores[:5], expected.scores[:5], rtol=1e-3)
    assert np.abs(found.boxes - expected.bboxes[0].numpy()).max(axis=1).min() < 0.05


def resolved(tmp_path, text, base='retinanet/retinanet_r50_fpn_1x_coco', recipe='night', **flags):
    model = formats.write_text(tmp_path / 'mine.py', f"_base_ = 'mmdet::{base}.py'\n{text}")
    return Recipe.load(recipe, Flags(model=model, **flags)).resolve({'day': teams.CLASSES})


@pytest.mark.parametrize(
    ('base', 'preset', 'rate', 'steps'),
    [
        ('retinanet/retinanet_r50_fpn_1x_coco', None, 0.01 * 0.3, [(1333, 800)]),
        ('yolof/yolof_r50-c5_8xb8-1x_coco', None, 0.12 * 0.3 * 16 / 64, [(1333, 800)]),
        ('fcos/fcos_r50-caffe_fpn_gn-head_1x_coco', 'cpu', 0.01 * 0.3 * 4 / 16, [(640, 384)]),
        ('rtmdet/rtmdet_l_8xb32-300e_coco', 'smoke', 0.004 * 0.3 * (2 / 32) ** 0.5, [(160, 160), (160, 160)]),
    ],
)
def test_the_architecture_stays_and_the_input_and_the_rate_are_scaled_from_the_users(
    tmp_path, base, preset, rate, steps
):
    config, own = resolved(tmp_path, '', base, preset=preset), read_config(tmp_path / 'mine.py')
    assert config['model']['backbone'] == dict(own['model']['backbone'], init_cfg=None)
    assert config['model']['data_preprocessor']['mean'] == own['model']['data_preprocessor']['mean']
    assert config['optim_wrapper']['optimizer'] == dict(own['optim_wrapper']['optimizer'], lr=pytest.approx(rate))
    assert config['optim_wrapper'].get('paramwise_cfg') == own['optim_wrapper'].get('paramwise_cfg')
    assert [s.get('scale') or s['size'] for s in config['test_dataloader']['dataset']['pipeline'][1:-1]] == steps
    assert config['train_cfg']['max_iters'] == {None: 14_000, 'cpu': 1000, 'smoke': 4}[preset]


def test_a_config_in_pure_python_gives_what_its_twin_in_text_does(tmp_path):
    old = resolved(tmp_path, '', preset='cpu')
    text = repr(
        {key: value for key, value in read_config(tmp_path / 'mine.py').items() if 'optim' in key or 'test_d' in key}
    )
    text += f' | dict(auto_scale_lr=dict(base_batch_size=16), model={read_config(tmp_path / "mine.py")["model"]})'
    classes = dict(RetinaNet='mmdet.models', Resize='mmdet.datasets.transforms', SGD='torch.optim', nms='mmcv.ops')
    lines = [f'from {module} import {name}' for name, module in (classes | dict(BatchNorm2d='torch.nn')).items()]
    text = re.sub(f"'type': '({'|'.join(classes)})'", r"'type': \1", text).replace("'BN'", 'BatchNorm2d')
    lines += [
        f'own = {text}',
        *(f'{key} = own[{key!r}]' for key in ('model', 'optim_wrapper', 'test_dataloader', 'auto_scale_lr')),
    ]
    model = formats.write_text(tmp_path / 'new.py', '\n'.join(lines))
    assert Recipe.load('night', Flags(model=model, preset='cpu')).resolve({'day': teams.CLASSES}) == old


@pytest.mark.parametrize(
    ('base', 'text', 'recipe', 'message'),
    [
        ('mask_rcnn/mask-rcnn_r50_fpn_1x_coco', '', 'night', 'MaskRCNN needs masks'),
        ('rpn/rpn_r50_fpn_1x_coco', '', 'night', 'RPN has no classes'),
        ('ssd/ssd300_coco', '', 'night', 'keep_ratio=True'),
        ('_base_/default_runtime', '', 'night', 'no `model`'),
        ('_base_/models/retinanet_r50_fpn', '', 'night', 'no test pipeline'),
        ('retinanet/retinanet_r50_fpn_1x_coco', "default_scope = 'mmyolo'", 'night', 'config of mmyolo'),
        ('retinanet/retinanet_r50_fpn_1x_coco', '', 'domain_head_bdd2idd', 'RetinaNet has no StandardRoIHead'),
    ],
)
def test_what_cannot_work_is_refused_by_name(tmp_path, base, text, recipe, message):
    with pytest.raises(UserError, match=message):
        resolved(tmp_path, text, base, recipe)


def test_missing_flags_and_a_model_that_fails_are_caught_before_training(team, tmp_path):
    flags = dict(team.flags('rtmdet'), work_dir=tmp_path / 'run')
    broken = formats.write_text(
        tmp_path / 'broken.py',
        f"_base_ = {str(flags['model'])!r}\nmodel = dict(test_cfg=dict(nms=dict(type='soft_nms')))",
    )
    for change, message in [
        (dict(model=None), 'no detector of its own'),
        (dict(from_checkpoint=None), '--from CHECKPOINT'),
        (dict(model=broken), 'RTMDet fails on images with boxes.*softnms'),
    ]:
        with pytest.raises(UserError, match=message):
            apis.train('night', **flags | change)
    assert not (tmp_path / 'run').exists()


def test_the_checkpoints_classes_win_and_none_is_forgotten_unasked(team, tmp_path, caplog):
    def day_set(name, names):
        splits = {'train': formats.draw(30, 1, names), 'val': formats.draw(2, 2, names)}
        return dict(team.flags('rtmdet'), source=formats.write_yolo(tmp_path / name, splits, sorted(names.values())))

    with caplog.at_level('INFO', 'mmnight'):
        apis.train('night', dry_run=True, **day_set('more', teams.NAMES | {'traffic light': 'lamp'}))
    assert "dropped class 'lamp'" in caplog.text
    assert 'vehicles: lorry, automobile; signals: none; signs: Road Sign' in caplog.text
    fewer = day_set('fewer', {'car': 'automobile', 'person': 'people'})
    with pytest.raises(UserError, match='detects lorry, walker, Road Sign, which training would make it forget'):
        apis.train('night', dry_run=True, **fewer)
    mapped = {'source.classes': dict(automobile=None, walker='people')}
    with pytest.raises(UserError, match=r'detects lorry, Road Sign, which.*\n.*forget=\["lorry", "Road Sign"\]'):
        apis.train('night', dry_run=True, cfg_options=mapped, **fewer)
    apis.train('night', dry_run=True, cfg_options=mapped | dict(forget=['lorry', 'road sign']), **fewer)
    assert 'The labels have no lorry, Road Sign' in caplog.text


def test_a_small_head_saved_with_cocos_80_names_has_the_classes_of_the_labels(team, tmp_path):
    flags = team.flags('rtmdet')
    checkpoint = dict(state_dict=read_checkpoint(flags['from_checkpoint'])['state_dict'])
    torch.save(
        dict(checkpoint, meta=dict(dataset_meta=dict(classes=CocoDataset.METAINFO['classes']))), tmp_path / 'a.pth'
    )
    del flags['from_checkpoint']
    for options in ({}, dict(class_order=teams.CLASSES)):
        scores = apis.test(
            'night', tmp_path / 'a.pth', cfg_options=options, work_dir=tmp_path / str(len(options)), **flags
        )
        assert scores.metrics['day'] == json.loads((team.adapted('rtmdet') / 'start/metrics.json').read_text())['day']


def test_permuted_names_stop_the_run_and_the_printed_option_mends_them(team, tmp_path, monkeypatch):
    swapped = ('lorry', 'automobile', 'walker', 'Road Sign')
    monkeypatch.setattr(metric, 'likely_order', lambda *_: dict.fromkeys(swapped, False))
    with pytest.raises(UserError, match="'walker' finds automobile") as stop:
        apis.train('night', work_dir=tmp_path, **team.flags('rtmdet'))
    flags = team.flags('rtmdet')
    with pytest.raises(UserError, match="'walker' finds automobile"):
        apis.test('night', flags.pop('from_checkpoint'), work_dir=tmp_path / 'test', **flags)
    assert not [*tmp_path.glob('*.pth'), *tmp_path.rglob('metrics.json')]
    assert 'class_order=' in str(stop.value)
    apis.train('night', work_dir=tmp_path, cfg_options=dict(class_order=swapped), **team.flags('rtmdet'))
    assert tuple(torch.load(tmp_path / 'model.pth')['meta']['dataset_meta']['classes']) == swapped


def test_sampled_frames_come_back_as_the_validation_set(team, tmp_path, monkeypatch):
    run, out = team.adapted('rtmdet'), tmp_path / 'to label'
    monkeypatch.chdir(tmp_path)
    assert main(['sample', str(run), '--out', str(out), '--count', '4']) == 0
    drafts = COCO(out / 'drafts.json')
    assert sorted(image['file_name'] for image in drafts.imgs.values()) == sorted(p.name for p in out.glob('images/*'))
    assert (len(drafts.imgs), tuple(c['name'] for c in drafts.cats.values())) == (4, teams.CLASSES)
    with pytest.raises(UserError, match='no labels for a val split'):  # drafts would score themselves
        apis.report([run], target_val=out)

    predicted = json.loads((run / 'predictions/night.json').read_text())
    ids = {image['file_name']: number for number, image in drafts.imgs.items()}
    results = [dict(box, image_id=ids[box['file_name']]) for box in predicted if box['file_name'] in ids]
    boxes = [{key: box[key] for key in ('image_id', 'category_id', 'bbox')} for box in results[1::3]]
    boxes = [box for box in boxes if box['bbox'][1] + box['bbox'][3] / 2 < 128]  # not on the padding
    write_json(out / 'val.json', dict(drafts.dataset, annotations=boxes))
    expected = pycocotools_scores(ids.values(), drafts.cats, boxes, results)[0]['AP50']
    night = apis.report([run], target_val=out).findings.domains['night']
    assert night.others[0].scores['AP50'].mean == pytest.approx(expected)
    assert 0 < expected < 100

    for number, rename in enumerate(['8a3f01bc-{}.jpg', '{}_jpg.rf.0a1b2c.jpg']):  # as Label Studio and Roboflow do
        images = [dict(i, file_name=rename.format(i['file_name'][:-4].replace('.', '-'))) for i in drafts.imgs.values()]
        write_json(tmp_path / f'{number}/val.json', dict(drafts.dataset, annotations=boxes, images=images))
        for old, new in zip(drafts.imgs.values(), images, strict=True):
            copy = shutil.copy(out / 'images' / old['file_name'], tmp_path / str(number) / new['file_name'])
        renamed = apis.report([run], target_val=copy.parent).findings.domains['night']
        assert renamed.others[0].scores == night.others[0].scores
    images = [dict(image, file_name=f'{image["id"]}.png') for image in drafts.imgs.values()]  # only the pixels tell
    write_json(tmp_path / 'numbered/val.json', dict(drafts.dataset, annotations=boxes, images=images))
    for old, new in zip(drafts.imgs.values(), images, strict=True):
        cv2.imwrite(f'numbered/{new["file_name"]}', cv2.imread(str(out / 'images' / old['file_name'])))
    assert (
        apis.report([run], target_val='numbered').findings.domains['night'].others[0].scores == night.others[0].scores
    )
    cv2.imwrite(str(copy), cv2.resize(cv2.imread(str(copy)), (128, 128)))
    with pytest.raises(UserError, match='was 224x128 when it was held out'):
        apis.report([run], target_val=copy.parent)
    assert apis.report([run], targets=[tmp_path / 'gone'], target_val=out).findings.domains['night'].others
    again = apis.train('night', target_val=out, work_dir=tmp_path / 'again', **team.flags('rtmdet'))
    assert again.metrics['night']['AP50'] == pytest.approx(expected, abs=1e-3)


def test_the_evidence_is_of_the_runs_own_frames_whatever_is_added_since(team, tmp_path):
    videos, run = shutil.copytree(team.videos, tmp_path / 'videos'), team.adapted('rtmdet')
    teams.write_video(videos / 'new.mp4', teams.nights(2, 9), fps=0.5)
    (found,) = apis.report([run], targets=[videos], out=tmp_path / 'report.html').findings.evidence
    boxes = json.loads((run / 'predictions/night.json').read_text())
    assert set(found.frames.names) == {box['file_name'] for box in boxes}
    sure = [box['category_name'] for box in boxes if box['score'] >= found.others[0].min_score]
    assert found.others[0].per_frame(found.frames) == {name: sure.count(name) / 6 for name in teams.CLASSES}
    assert not apis.report([run], targets=[tmp_path / 'gone'], out=tmp_path / 'report.html').findings.evidence


def test_sample_refuses_a_run_with_nothing_held_out_and_a_folder_that_training_reads(team, burn_in, tmp_path):
    with pytest.raises(UserError, match='held out no unlabelled frames'):
        apis.sample(burn_in, tmp_path)
    with pytest.raises(UserError, match='where training would find it'):
        apis.sample(team.adapted('rtmdet'), team.videos / 'labels')
