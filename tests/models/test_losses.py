import math

import pytest
import torch

from regraft.models.averaging import MovingAverage
from regraft.models.losses import information_loss, mean_entropy


@pytest.mark.parametrize(
    ("rows", "diversity", "expected"),
    [
        ([[0.9, 0.1], [0.1, 0.9]], 1, -0.368064),  # 0.325083 - ln 2
        ([[0.9, 0.1], [0.1, 0.9]], 5, -3.140653),
        ([[0.9, 0.1], [0.9, 0.1]], 1, 0),
    ],
)
def test_information_loss(rows, diversity, expected):
    loss = information_loss(torch.tensor(rows).log(), diversity)
    assert loss.item() == pytest.approx(expected, abs=1e-5)


def test_given_a_mix_the_information_loss_counts_the_divergence_from_it():
    # Nodes: (0.325083 + 0.693147) / 2. Their mean, (0.7, 0.3): 0.7 ln(7/8) + 0.3 ln(3/2).
    logits, mix = torch.tensor([[0.9, 0.1], [0.5, 0.5]]).log(), torch.tensor([0.8, 0.2])
    assert information_loss(logits, mix=mix).item() == pytest.approx(0.509115 + 0.028168, abs=1e-5)


@pytest.mark.parametrize(("row", "entropy"), [([0, 200], 0), ([0, 0, -math.inf], math.log(2))])
def test_a_probability_of_zero_leaves_values_and_gradients_finite(row, entropy):
    logits = torch.tensor([row], dtype=torch.float32, requires_grad=True)
    assert mean_entropy(logits).item() == pytest.approx(entropy)
    assert information_loss(logits).item() == pytest.approx(0)
    (mean_entropy(logits) + information_loss(logits)).backward()
    assert logits.grad.isfinite().all()


def test_the_moving_average_starts_from_the_starting_weights():
    network = torch.nn.Linear(1, 1, bias=False)
    torch.nn.init.zeros_(network.weight)
    average, seen = MovingAverage(network, momentum=0.9), []
    for value in (1, 2, 3):
        torch.nn.init.constant_(network.weight, value)
        average.update(network)
        seen.append(average.network.weight.item())
    assert seen == pytest.approx([0.1, 0.29, 0.561])
