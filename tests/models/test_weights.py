import functools
import http.server
import os
import threading

import numpy as np
import pytest
import torch
from mmdet.models import DetDataPreprocessor, ResNet

from mmnight.datasets.scenes import draw_scene
from mmnight.errors import UserError
from mmnight.models import pretrained
from mmnight.models.weights import load_weights, read_checkpoint
from tests.support import changed, weights


class Trap:
    def __init__(self, *call):
        self.call = call

    def __reduce__(self):
        return self.call


def test_a_checkpoint_cannot_run_code(tmp_path):
    for trap in (Trap(os.mkdir, (str(tmp_path / 'ran'),)), Trap(getattr, (torch.Size, '__subclasses__'))):
        torch.save({'state_dict': {'weight': torch.ones(1)}, 'meta': trap}, tmp_path / 'bad.pth')
        with pytest.raises(UserError, match=r'bad\.pth'):
            read_checkpoint(tmp_path / 'bad.pth')
    assert not (tmp_path / 'ran').exists()


def test_a_truncated_checkpoint_is_named(burn_in, tmp_path):
    (tmp_path / 'cut.pth').write_bytes((burn_in / 'model.pth').read_bytes()[:5000])
    with pytest.raises(UserError, match=r'cut\.pth is damaged'):
        read_checkpoint(tmp_path / 'cut.pth')


def test_missing_misshapen_and_spare_tensors_are_errors():
    with pytest.raises(UserError, match=r'bias is missing; weight is \(3, 3\) where.*head is not in the model'):
        load_weights(torch.nn.Linear(2, 2), {'weight': torch.ones(3, 3), 'head': torch.ones(1)}, 'x.pth')


@pytest.fixture
def server(tmp_path):
    handler = functools.partial(http.server.SimpleHTTPRequestHandler, directory=tmp_path)
    with http.server.HTTPServer(('127.0.0.1', 0), handler) as httpd:
        threading.Thread(target=httpd.serve_forever, args=[0.01]).start()
        yield f'http://127.0.0.1:{httpd.server_port}'
        httpd.shutdown()


def starting_from(checkpoint):
    init_cfg = dict(type='Pretrained', checkpoint=checkpoint)
    return {'model.backbone.init_cfg': init_cfg, 'train_cfg.max_iters': 0}


def test_backbone_weights_are_downloaded_once_by_a_dry_run_and_then_loaded(smoke, burn_in, server, tmp_path):
    backbone = {k.removeprefix('backbone.'): v for k, v in weights(burn_in).items() if k.startswith('backbone.')}
    torch.save({**backbone, 'fc.weight': torch.ones(1)}, tmp_path / 'resnet.pth')
    options = starting_from(f'{server}/resnet.pth')
    smoke('day_only_bdd', 'downloaded', options, dry_run=True)
    (tmp_path / 'resnet.pth').unlink()
    trained = weights(smoke('day_only_bdd', 'downloaded', options).work_dir)
    assert all(torch.equal(trained[f'backbone.{name}'], tensor) for name, tensor in backbone.items())


def test_a_failed_download_names_the_way_out_and_none_is_tried_for_unused_weights(smoke, burn_in, server):
    options = starting_from(f'{server}/absent.pth')
    with pytest.raises(UserError, match=r'(?s)absent\.pth.*--cfg-options model\.backbone\.init_cfg\.checkpoint='):
        smoke('day_only_bdd', 'unreachable', options)
    assert smoke('day_only_bdd', 'unreachable', options, from_checkpoint=burn_in / 'model.pth').metrics


def test_a_whole_detectors_weights_load_but_for_the_layers_declared_new(smoke, tmp_path):
    source = weights(smoke('faster_rcnn_bdd').work_dir)
    others = {
        name: tensor[:3] if '.fc_cls.' in name or '.fc_reg.' in name else tensor for name, tensor in source.items()
    }
    torch.save(others, tmp_path / 'coco.pth')
    entry = dict(type='Pretrained', checkpoint=str(tmp_path / 'coco.pth'))
    with pytest.raises(UserError, match=r'fc_cls\.weight is \(3, 16\)'):
        smoke('faster_rcnn_bdd', 'from coco', {'model.init_cfg': entry})
    entry['new'] = ('roi_head.bbox_head.fc_cls', 'roi_head.bbox_head.fc_reg')
    run = smoke('faster_rcnn_bdd', 'from coco', {'model.init_cfg': entry, 'train_cfg.max_epochs': 0})
    assert {name.rpartition('.')[0] for name in changed(weights(run.work_dir), source)} == set(entry['new'])


@pytest.mark.long
def test_a_hub_name_loads_into_mmdetections_resnet():
    from mmdet.models import ResNet

    backbone = ResNet(18)
    pretrained.load_pretrained(backbone, dict(checkpoint='timm/resnet18.tv_in1k', module=''))
    assert not torch.equal(backbone.bn1.running_var, torch.ones(64))


@pytest.mark.parametrize(('trained_with', 'given'), [(58, 1), (1, 58)])
def test_a_backbone_file_is_refused_under_another_scale_of_pixels(tmp_path, trained_with, given):
    def detector(std):
        parts = torch.nn.Module()
        parts.backbone = ResNet(18, base_channels=8, norm_eval=False)
        parts.data_preprocessor = DetDataPreprocessor(mean=[110] * 3, std=[std] * 3)
        return parts

    trained = detector(trained_with)
    trained.backbone.bn1.momentum = 1
    image = torch.from_numpy(draw_scene(np.random.default_rng(0), False, 224, 128)[0]).permute(2, 0, 1)
    trained.backbone(trained.data_preprocessor(dict(inputs=[image]))['inputs'])
    torch.save(trained.backbone.state_dict(), tmp_path / 'resnet.pth')
    entry = dict(checkpoint=str(tmp_path / 'resnet.pth'), module='backbone')
    pretrained.load_pretrained(detector(trained_with), entry)
    with pytest.raises(UserError, match='pixels of another scale'):
        pretrained.load_pretrained(detector(given), entry)
