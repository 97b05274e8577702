import copy
from itertools import islice

import pytest
import torch
from mmengine.config import Config
from mmengine.dataset import pseudo_collate

from mmnight.datasets.sampler import PositionSampler
from mmnight.engine.contrastive import trainable
from mmnight.engine.fisher import estimate_fisher
from mmnight.engine.runner import build_runner
from mmnight.models.encoder import encoder_of
from tests.support import changed


@pytest.mark.parametrize('config', ['day_only_bdd', 'day_only_frcnn_bdd'])
def test_fisher_equals_a_per_image_loop_and_leaves_the_model_bit_identical(smoke, tmp_path, config):
    run = smoke(config).work_dir
    saved = Config.fromfile(run / 'config.py').to_dict()
    runner = build_runner(dict(saved, work_dir=str(tmp_path), load_from=str(run / 'model.pth')))
    runner.load_or_resume()
    model, dataset = runner.model.train(), runner.train_dataloader.dataset
    plain = copy.deepcopy(model).eval()
    before, modes, generator = (
        copy.deepcopy(model.state_dict()),
        [m.training for m in model.modules()],
        torch.get_rng_state(),
    )

    fisher = estimate_fisher(model, trainable(encoder_of(model)), dataset, images=4, seed=5)

    assert not changed(model.state_dict(), before)
    assert [module.training for module in model.modules()] == modes
    assert all(weight.grad is None for weight in model.parameters())
    assert torch.equal(torch.get_rng_state(), generator)

    squares = []
    for draw in islice(PositionSampler(dataset, 5), 4):
        batch = plain.data_preprocessor(pseudo_collate([dataset[draw]]), True)
        plain.zero_grad()
        torch.manual_seed(draw.seed)
        plain.parse_losses(plain.loss(batch['inputs'], batch['data_samples']))[0].backward()
        squares.append([weight.grad**2 for weight in [*plain.backbone.parameters(), *plain.neck.parameters()]])
    expected = [torch.stack(column).mean(dim=0) for column in zip(*squares, strict=True)]
    assert sum(f.sum() for f in expected) > 0
    torch.testing.assert_close(fisher, expected, rtol=1e-4, atol=1e-12)
