import pytest

from mmnight.methods.plateau import Plateau


@pytest.mark.parametrize(
    ('means', 'patience', 'windows'),
    [([1.0, 0.8, 0.795, 0.1], 1, 3), ([1.0, 1.1, 0.5, 0.6, 0.499, 0.1], 2, 5), ([1.0, 0.9, 0.8], 1, None)],
)
def test_it_is_reached_at_the_end_of_a_window_that_gains_too_little(means, patience, windows):
    plateau = Plateau(window=2, patience=patience)
    losses = [mean + noise for mean in means for noise in (0.3, -0.3)]
    steps = next((step for step, loss in enumerate(losses, 1) if plateau.reached(loss)), None)
    assert steps == (windows and 2 * windows)
