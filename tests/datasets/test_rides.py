import pytest

from mmnight.datasets.rides import rides_of


@pytest.mark.parametrize(
    ('first', 'second', 'together'),
    [
        ('b1d4b62c-60aab822.jpg', 'val/b1d4b62c-89eeb5d3', True),
        ('b1d4b62c-60aab822.jpg', 'b1d968b9-60aab822.jpg', False),
        ('frontFar/BLR-1/0000060.jpg', 'frontFar/BLR-1/0000090.jpg', True),
        ('frontFar/BLR-1_frontFar/0000060.jpg', 'sideLeft/BLR-1_sideLeft/000090_r.jpg', True),
        ('frontFar/BLR-1/0000060.jpg', 'frontFar/BLR-2/0000060.jpg', False),
        ('street-1.jpg', 'street-2.jpg', False),
        ('images/val/1.jpg', 'images/val/2.jpg', False),
    ],
)
def test_which_frames_share_a_ride(first, second, together):
    assert sorted(rides_of([first, second])) == ([0, 0] if together else [0, 1])
