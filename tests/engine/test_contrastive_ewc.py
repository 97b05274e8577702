import copy
from types import SimpleNamespace

import pytest
import torch

from mmnight.datasets.dataset import DomainDataset
from mmnight.engine.contrastive import ContrastiveLearner
from mmnight.engine.hooks.contrastive_ewc import ContrastiveEWCHook
from mmnight.errors import UserError
from mmnight.methods.ewc import EWC
from tests.support import changed, weights

SGD = dict(_delete_=True, type='SGD', momentum=0.9, weight_decay=1e-3)


@pytest.fixture
def seen(monkeypatch):
    """Records the hook's state at step 0, and what each step is fed."""
    record = SimpleNamespace(pairs=[], batches=[])
    before_iter, step = ContrastiveEWCHook.before_train_iter, ContrastiveLearner.step

    def watch_iter(hook, runner, batch_idx, data_batch):
        if batch_idx == 0:
            record.hook, record.detector = hook, copy.deepcopy(runner.model)
            record.siamese, record.fisher = copy.deepcopy((hook.learner.siamese, list(hook.learner.ewc.fisher)))
        record.batches.append(copy.deepcopy(data_batch))
        before_iter(hook, runner, batch_idx, data_batch)

    monkeypatch.setattr(ContrastiveEWCHook, 'before_train_iter', watch_iter)
    monkeypatch.setattr(ContrastiveLearner, 'step', lambda self, pairs: record.pairs.append(pairs) or step(self, pairs))
    return record


def blend(target, source, mu):
    for name, old in target.state_dict().items():
        new = source.state_dict()[name]
        old.copy_(mu * old + (1 - mu) * new if old.is_floating_point() else new)


def the_paper(seen, burn_in, lambda_ewc, update, contrast=True, symmetric=False):
    """Stages 2 and 3, from the burn-in's weights and the hook's random projector and predictor."""
    detector = seen.detector.requires_grad_(True)
    detector.load_state_dict(weights(burn_in))
    theta_f = torch.nn.Sequential(detector.backbone, detector.neck)
    f_q, f_k, f_star = (copy.deepcopy(theta_f).eval() for _ in range(3))
    pro_q, pro_k, pre = (
        seen.siamese.query.projector,
        copy.deepcopy(seen.siamese.query.projector),
        seen.siamese.predictor,
    )
    stage_2 = torch.optim.SGD([*f_q.parameters(), *pro_q.parameters(), *pre.parameters()], 0.05, 0.9, weight_decay=1e-3)
    stage_3 = torch.optim.SGD(
        (detector if update == 'two_way' else detector.bbox_head).parameters(), 0.01, 0.9, weight_decay=1e-3
    )

    def l_cl(anchor, positive):
        q = pre(pro_q(f_q(anchor)[0].mean(dim=(2, 3))))
        t = pro_k(f_k(positive)[0].mean(dim=(2, 3))).detach()
        return (2 - 2 * (q * t).sum(dim=1) / (q.norm(dim=1) * t.norm(dim=1))).mean()

    for pairs, batch in zip(seen.pairs, seen.batches, strict=True):
        loss = 0
        if contrast:
            loss += (1 - lambda_ewc) * ((l_cl(*pairs) + l_cl(*pairs[::-1])) / 2 if symmetric else l_cl(*pairs))
        if lambda_ewc:
            for fisher, theta, star in zip(seen.fisher, f_q.parameters(), f_star.parameters(), strict=True):
                loss += lambda_ewc * (fisher * (theta - star.detach()) ** 2).sum()  # eq. 3
        stage_2.zero_grad()
        loss.backward()
        stage_2.step()
        blend(f_k, f_q, 0.99)  # eq. 1
        blend(pro_k, pro_q, 0.99)
        if update == 'average':
            blend(theta_f, f_q, 0.85)  # footnote 2
            continue
        theta_f.load_state_dict(f_q.state_dict())
        detector.train()
        theta_f.train(update == 'two_way')
        batch = detector.data_preprocessor(batch, True)
        stage_3.zero_grad()
        sum(detector.loss(batch['inputs'], batch['data_samples']).values()).backward()
        stage_3.step()
        if update == 'two_way':
            blend(f_q, theta_f, 0.99)
    return detector, f_q, f_k, pro_q, pro_k, pre


@pytest.mark.parametrize(
    ('config', 'variant'),
    [
        ('cl_cropped_bdd', dict(lambda_ewc=0, update='average')),
        ('cl_full_bdd', dict(lambda_ewc=0, update='average')),
        ('ewc_bdd', dict(lambda_ewc=0.9, update='average')),
        ('cl_ewc_bdd', dict(lambda_ewc=0.9, update='decoder')),
        ('cl_ewc_2w_bdd', dict(lambda_ewc=0.9, update='two_way')),
        ('cl_ewc_2w_no_contrast_bdd', dict(lambda_ewc=0.9, update='two_way', contrast=False)),
        ('cl_ewc_2w_symmetric_bdd', dict(lambda_ewc=0.9, update='two_way', symmetric=True)),
    ],
)
def test_each_variant_equals_the_papers_equations(smoke, burn_in, seen, config, variant):
    """Two iterations, since EWC has no gradient in the first, at rates high enough for every term to show."""
    options = {
        'train_cfg.max_iters': 2,
        'schedule.warmup': 0,
        'optim_wrapper.optimizer': dict(SGD, lr=0.01),
        'optim_wrapper.paramwise_cfg': None,
        'contrastive.optimizer': dict(SGD, lr=0.05),
    }
    run = smoke(config, f'equations-{config}', options).work_dir
    siamese = seen.hook.learner.siamese
    ours = [
        siamese.query.encoder,
        siamese.key.encoder,
        siamese.query.projector,
        siamese.key.projector,
        siamese.predictor,
    ]
    ours = [weights(run), *(part.state_dict() for part in ours)]
    for state, part in zip(ours, the_paper(seen, burn_in, **variant), strict=True):
        torch.testing.assert_close(list(state.values()), list(part.state_dict().values()), rtol=1e-4, atol=1e-5)
    assert changed(weights(run), weights(burn_in))


def test_ewc_holds_the_important_weights_nearer(smoke, burn_in):
    """The two runs differ only in whether F is zero. EWC gets the highest rate at which it does not overshoot."""

    def final_state(name, ewc_rate, iters=30, contrast_rate=0.005):
        rate = ewc_rate + contrast_rate
        options = {'train_cfg.max_iters': iters, 'contrastive.optimizer': dict(_delete_=True, type='SGD', lr=rate)}
        options['contrastive.ewc_lambda'] = ewc_rate / rate
        run = smoke('ewc_bdd', name, options | {'default_hooks.checkpoint.interval': iters}).work_dir
        return torch.load(run / f'iter_{iters}.pth', weights_only=True)

    stored = final_state('fisher', 0.01, iters=1)['contrastive_ewc']['ewc']
    fisher = torch.cat([tensor.flatten() for name, tensor in stored.items() if name.startswith('fisher')])
    rate = 1 / (2 * fisher.max().item())
    held = final_state('held', rate)
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(EWC, 'set_fisher', lambda ewc, fisher: None)
        free = final_state('free', rate)

    start = weights(burn_in)
    names = [name for name in start if name.startswith(('backbone', 'neck')) and name.endswith(('weight', 'bias'))]
    moves = [torch.cat([(run['state_dict'][name] - start[name]).flatten() for name in names]) for run in (held, free)]
    important = fisher > fisher.max() / 20
    kept_important, kept_rest = (
        moves[0][chosen].norm() / moves[1][chosen].norm() for chosen in (important, ~important)
    )
    assert kept_important < min(0.5, kept_rest)


def test_with_no_detection_step_no_batch_is_loaded_and_the_decoder_is_untouched(smoke, burn_in, monkeypatch):
    load = DomainDataset._load
    monkeypatch.setattr(DomainDataset, '_load', lambda self, index: load(self, index) if self.test_mode else 1 / 0)
    moved = changed(weights(smoke('cl_full_bdd', 'no-batches').work_dir), weights(burn_in))
    assert {name.partition('.')[0] for name in moved} == {'backbone', 'neck'}


def test_a_frozen_encoder_gets_no_backward_pass(smoke, monkeypatch):
    from mmdet.models import YOLOF

    extract, tracked = YOLOF.extract_feat, []

    def watch(detector, images):
        features = extract(detector, images)
        if detector.training:
            tracked.append(features[0].requires_grad)
        return features

    monkeypatch.setattr(YOLOF, 'extract_feat', watch)
    smoke('cl_ewc_bdd', 'frozen')
    assert tracked == [False] * 4


@pytest.mark.parametrize(
    ('options', 'message'),
    [(dict(update='copy'), 'update must be one of'), (dict(pairs=1), 'pairs must be 2'), (dict(twins='x'), 'either')],
)
def test_bad_arguments_are_named(options, message):
    with pytest.raises(UserError, match=message):
        ContrastiveEWCHook(styles='nights', **options)
