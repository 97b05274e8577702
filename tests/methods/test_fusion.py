import math

import pytest
import torch
from torchvision.ops import box_iou

from mmnight.methods.fusion import fuse


def one_by_one(views, largest):
    groups = []
    for view, row in sorted(((n, row) for n, rows in enumerate(views) for row in rows), key=lambda item: -item[1][5]):
        same = (g for g in groups if g[0][1][4] == row[4] and box_iou(g[0][1][None, :4], row[None, :4]) > 0.45)
        if (group := next(same, None)) is None:
            groups.append(group := [])
        group.append((view, row))
    for group in groups:
        first = group[0][1]
        judges = [n for n, side in enumerate(largest) if (first[2:4] - first[:2]).prod().sqrt() < side]
        votes = [row[5] ** 2 * (1 if view in judges else 0.01) for view, row in group]
        box = sum(vote * row[:4] for vote, (_, row) in zip(votes, group, strict=True)) / sum(votes)
        best = [max((row[5] for view, row in group if view == n), default=0) for n in judges]
        yield [*box, first[4], sum(best) / len(judges)]


def detections(count):
    corner, size = torch.rand(count, 2) * 20, torch.rand(count, 2) * 20 + 15
    return torch.column_stack([corner, corner + size, torch.randint(2, (count,)), torch.rand(count)])


@pytest.mark.parametrize('counts', [(20, 15, 9), (0, 12), (1, 0, 1)])
def test_it_equals_grouping_one_detection_at_a_time(counts):
    torch.manual_seed(0)
    views, largest = [detections(count) for count in counts], (math.inf, 26, 22)[: len(counts)]
    torch.testing.assert_close(fuse(views, largest), torch.tensor([*one_by_one(views, largest)]))


def test_nothing_and_boxes_with_no_area_pass_through():
    none, flat = torch.zeros(0, 6), torch.tensor([[5, 5, 5, 9, 1, 0.5]])
    assert fuse([none, none], [math.inf] * 2).shape == (0, 6)
    assert fuse([flat, none], [math.inf] * 2).tolist() == [[5, 5, 5, 9, 1, 0.25]]
