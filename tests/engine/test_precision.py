import json

import pytest
import torch

from mmnight.engine.precision import choose_precision


@pytest.mark.parametrize(('has_bf16', 'chosen'), [(True, 'bf16'), (False, 'fp32')])
def test_auto_follows_the_cpu(monkeypatch, has_bf16, chosen):
    monkeypatch.setattr(torch.cuda, 'is_available', lambda: False)
    monkeypatch.setattr(torch.cpu, '_is_avx512_bf16_supported', lambda: has_bf16)
    assert choose_precision('auto') == chosen


def test_fp16_scales_both_losses_and_saves_the_scales(smoke, burn_in):
    run = smoke('cl_ewc_2w_bdd', 'fp16', precision='fp16', from_checkpoint=burn_in / 'model.pth').work_dir
    saved = torch.load(run / 'iter_4.pth', weights_only=True)
    assert min(state['scaler']['scale'] for state in (saved['optimizer'], saved['contrastive_ewc']['optim'])) > 1


@pytest.mark.parametrize('config', ['cl_ewc_2w_bdd', 'cl_ewc_2w_frcnn_bdd'])
def test_bf16_covers_every_convolution_but_fishers_and_boxes_stay_fp32(smoke, config, monkeypatch):
    start = smoke(config.replace('cl_ewc_2w', 'day_only')).work_dir / 'model.pth'
    forward, stems = torch.nn.Conv2d._conv_forward, []

    def watch(convolution, images, *weights):
        output = forward(convolution, images, *weights)
        if convolution.in_channels == 3:
            stems.append((len(images), output.dtype, output.is_contiguous(memory_format=torch.channels_last)))
        return output

    monkeypatch.setattr(torch.nn.Conv2d, '_conv_forward', watch)
    monkeypatch.setattr('mmnight.engine.runner.DomainRunner.take_statistics', lambda _: None)  # Fisher's batch size
    run = smoke(config, f'bf16-{config}', precision='bf16', from_checkpoint=start).work_dir
    fisher, detection, pairs, scoring = 1, 2, 4, 5  # their batch sizes
    assert set(stems) == {
        (fisher, torch.float32, True),
        *((n, torch.bfloat16, True) for n in (detection, pairs, scoring)),
    }
    lefts = torch.tensor([result['bbox'][0] for result in json.loads((run / 'predictions/day.json').read_text())])
    assert len(lefts.unique()) > 1.2 * len(lefts.bfloat16().unique())
