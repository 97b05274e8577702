import shutil

import pytest
import torch
from mmdet.models import YOLOF

from mmnight.errors import UserError
from mmnight.methods.byol import Branch
from tests.support import weights


def exhaust_the_cpu(*_):
    torch.empty(2**60, dtype=torch.uint8)


def exhaust_a_gpu(*_):
    raise torch.OutOfMemoryError('CUDA')


@pytest.mark.parametrize('step', [exhaust_the_cpu, exhaust_a_gpu])
def test_running_out_of_memory_says_to_accumulate(smoke, tmp_path, monkeypatch, step):
    monkeypatch.setattr(YOLOF, 'loss', step)
    with pytest.raises(UserError, match=r'Out of memory.*--accumulate 2'):
        smoke('day_only_bdd', tmp_path)


def test_collapsed_embeddings_stop_the_run(smoke, burn_in, tmp_path, monkeypatch):
    features = Branch._features
    monkeypatch.setattr(Branch, '_features', lambda branch, images: features(branch, images) * 0)
    with pytest.raises(UserError, match=r'collapsed.*iteration 20\. Lower contrastive\.optimizer\.lr'):
        smoke('cl_full_bdd', tmp_path, {'train_cfg.max_iters': 30}, from_checkpoint=burn_in / 'model.pth')


def test_accumulation_takes_one_step_on_the_mean_of_the_parts_gradients(smoke, burn_in, tmp_path, monkeypatch):
    loss, gradients = YOLOF.loss, []

    def watch(detector, images, samples):
        losses = loss(detector, images, samples)
        total = sum(losses.values())
        gradients.append(
            (len(images), *torch.autograd.grad(total, detector.neck.lateral_conv.weight, retain_graph=True))
        )
        return losses

    monkeypatch.setattr(YOLOF, 'loss', watch)
    options = {'train_cfg.max_iters': 1, 'train_dataloader.batch_size': 6, 'schedule.warmup': 0}
    options['optim_wrapper.optimizer'] = dict(_delete_=True, type='SGD', lr=0.5, weight_decay=0)
    run = smoke('day_only_bdd', tmp_path, options, from_checkpoint=burn_in / 'model.pth', accumulate=3).work_dir
    sizes, parts = zip(*gradients, strict=True)
    assert sizes == (2, 2, 2)
    before, after = (weights(folder)['neck.lateral_conv.weight'] for folder in (burn_in, run))
    torch.testing.assert_close(after, before - 0.5 * torch.stack(parts).mean(dim=0))


def test_after_a_dry_run_a_chain_needs_no_network_and_writes_nothing_beside_the_data(
    smoke, scenes, tmp_path, monkeypatch
):
    def state():
        return {path: path.stat().st_mtime_ns for path in [data, *data.rglob('*')]}

    data = shutil.copytree(scenes, tmp_path / 'data')
    before = state()
    smoke('cl_ewc_2w_bdd', tmp_path / 'run', source=data, dry_run=True)
    monkeypatch.setattr('socket.socket.connect', lambda *_: pytest.fail('connected'))
    monkeypatch.setattr('mmnight.datasets.readers.scalabel.parse', lambda *_: pytest.fail('parsed again'))
    assert smoke('cl_ewc_2w_bdd', tmp_path / 'run', source=data).metrics['night']['images'] == 4
    assert state() == before
