"""The baseline of `cl_ewc_2w_train`: the paper's equations as one would first write them, on stock parts."""

import copy
import random
from typing import Any

import cv2
import numpy as np
import torch
from mmengine.hooks import Hook
from mmengine.registry import HOOKS
from mmengine.runner import Runner
from torch import Tensor, nn
from torch.utils.data import DataLoader, Dataset, RandomSampler


class Pairs(Dataset[Tensor]):
    def __init__(self, images: list[str], styles: list[str]) -> None:
        self.images, self.styles = images, styles

    def __len__(self) -> int:
        return len(self.images)

    def __getitem__(self, index: int) -> Tensor:
        day, night = (np.asarray(cv2.imread(path)) for path in (self.images[index], random.choice(self.styles)))
        height, width = day.shape[:2]
        b = int(random.choice((0.01, 0.05)) * min(height, width))
        spectrum, style = (np.fft.fft2(pixels, axes=(0, 1)) for pixels in (day, cv2.resize(night, (width, height))))
        window, amplitude = np.ix_(range(-b, b + 1), range(-b, b + 1)), np.abs(spectrum)
        amplitude[window] = np.abs(style)[window]
        twin = np.fft.ifft2(amplitude * np.exp(1j * np.angle(spectrum)), axes=(0, 1)).real.clip(0, 255).astype(np.uint8)
        return torch.from_numpy(np.stack([cv2.resize(frame, (640, 360)) for frame in (day, twin)])).permute(0, 3, 1, 2)


def mlp(inputs: int) -> nn.Module:
    return nn.Sequential(nn.Linear(inputs, 512), nn.BatchNorm1d(512), nn.ReLU(), nn.Linear(512, 128))


@torch.no_grad()
def blend(target: nn.Module, source: nn.Module, momentum: float) -> None:
    for old, new in zip(target.state_dict().values(), source.state_dict().values(), strict=True):
        old.copy_(momentum * old + (1 - momentum) * new)


@HOOKS.register_module()
class PlainContrastiveHook(Hook):
    def __init__(self, styles: list[str], pairs: int) -> None:
        self.styles, self.pairs = styles, pairs

    def before_train(self, runner: Runner) -> None:
        self.encoder = nn.Sequential(runner.model.backbone, runner.model.neck)
        device = next(self.encoder.parameters()).device
        self.query = nn.ModuleList([copy.deepcopy(self.encoder).eval(), mlp(512)]).to(device)
        self.key, self.predictor = copy.deepcopy(self.query), mlp(128).to(device)
        self.weights = [weight for weight in self.query[0].parameters() if weight.requires_grad]
        self.anchors = [weight.detach().clone() for weight in self.weights]
        self.fisher = [torch.rand_like(weight) for weight in self.weights]  # its values do not affect the time
        self.optimizer = torch.optim.SGD([*self.query.parameters(), *self.predictor.parameters()], 5.6e-6, 0.9, 0, 1e-6)
        images = runner.train_dataloader.dataset
        pairs = Pairs([images.get_data_info(index)['img_path'] for index in range(len(images))], self.styles)
        sampler, workers = RandomSampler(pairs, True, 10**6), runner.train_dataloader.num_workers
        self.batches = iter(DataLoader(pairs, self.pairs, sampler=sampler, num_workers=workers))

    def before_train_iter(self, runner: Runner, batch_idx: int, data_batch: Any = None) -> None:
        day, twin = (runner.model.data_preprocessor({'inputs': x})['inputs'] for x in next(self.batches).unbind(1))
        with runner.optim_wrapper.optim_context(runner.model):  # under --amp, its precision
            q = self.predictor(self.query[1](self.query[0](day)[0].mean(dim=(2, 3))))
            with torch.no_grad():
                t = self.key[1](self.key[0](twin)[0].mean(dim=(2, 3)))
        loss_cl = (2 - 2 * nn.functional.cosine_similarity(q.float(), t.float())).mean()
        terms = zip(self.fisher, self.weights, self.anchors, strict=True)
        loss_ewc = sum((fisher * (weight - anchor) ** 2).sum() for fisher, weight, anchor in terms)
        self.optimizer.zero_grad()
        (0.1 * loss_cl + 0.9 * loss_ewc).backward()
        self.optimizer.step()
        blend(self.key, self.query, 0.99)
        self.encoder.load_state_dict(self.query[0].state_dict())

    def after_train_iter(self, runner: Runner, batch_idx: int, data_batch: Any = None, outputs: Any = None) -> None:
        blend(self.query[0], self.encoder, 0.99)
