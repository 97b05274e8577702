import pytest
import torch
from torchvision.ops import box_iou

from mmnight.methods.fusion import fuse


def one_by_one(views):
    groups = []
    for view, row in sorted(((n, row) for n, rows in enumerate(views) for row in rows), key=lambda item: -item[1][5]):
        same = (g for g in groups if g[0][1][4] == row[4] and box_iou(g[0][1][None, :4], row[None, :4]) > 0.4)
        if (group := next(same, None)) is None:
            groups.append(group := [])
        group.append((view, row))
    for group in groups:
        box = sum(row[:4] * row[5] ** 2 for _, row in group) / sum(row[5] ** 2 for _, row in group)
        best = [max((row[5] for view, row in group if view == n), default=0) for n in range(len(views))]
        yield [*box, group[0][1][4], sum(best) / len(views)]


def detections(count):
    corner, size = torch.rand(count, 2) * 20, torch.rand(count, 2) * 20 + 15
    return torch.column_stack([corner, corner + size, torch.randint(2, (count,)), torch.rand(count)])


@pytest.mark.parametrize('counts', [(20, 15, 9), (0, 12), (1, 0, 1)])
def test_it_equals_grouping_one_detection_at_a_time(counts):
    torch.manual_seed(0)
    views = [detections(count) for count in counts]
    torch.testing.assert_close(fuse(views), torch.tensor([*one_by_one(views)]))


def test_nothing_and_boxes_with_no_area_pass_through():
    none, flat = torch.zeros(0, 6), torch.tensor([[5, 5, 5, 9, 1, 0.5]])
    assert fuse([none, none]).shape == (0, 6)
    assert fuse([flat, none]).tolist() == [[5, 5, 5, 9, 1, 0.25]]
