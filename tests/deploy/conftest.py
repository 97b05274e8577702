import pytest
import torch


@pytest.fixture(scope='session')
def two_heads(smoke, countries):
    """A finished run of a Faster R-CNN with heads for `bdd` and `east`."""
    return smoke('domain_head_bdd2idd', 'two_heads', targets=[f'east={countries["east"]}']).work_dir


@pytest.fixture
def edited(tmp_path):
    """A copy of a run's model.pth, after `edit(config)` has changed its config in place."""

    def copy(run, edit):
        checkpoint = torch.load(run / 'model.pth', weights_only=True)
        edit(checkpoint['meta']['config'])
        torch.save(checkpoint, tmp_path / 'edited.pth')
        return tmp_path / 'edited.pth'

    return copy
