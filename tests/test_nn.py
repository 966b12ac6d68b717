"""Each piece of mathematics, against a slower and plainer way to the same number."""

import numpy as np
import pytest
import torch
import torch.nn.functional as F
from hypothesis import given
from hypothesis import strategies as st
from torch.distributions import Normal, TanhTransform, TransformedDistribution

from zoo.nn.augment import Augmentation
from zoo.nn.compiling import relu
from zoo.nn.distributions import squashed_gaussian
from zoo.nn.encoder import ConvStack, EncoderSettings
from zoo.nn.layers import MovingAverage, NoisyLinear
from zoo.nn.lstm import StackedLSTM
from zoo.nn.returns import n_step, project


@pytest.fixture(autouse=True)
def _seeded():
    torch.manual_seed(0)


@pytest.mark.parametrize(
    ("terminal", "valid", "reward", "discount"),
    [
        ([0, 0, 0, 0], [1, 1, 1, 1], 1 + 1 + 1, 0.125),
        ([1, 0, 0, 0], [1, 1, 1, 1], 1 + 1 + 1, 0.125),  # a life lost on the way into the window
        ([0, 0, 1, 0], [1, 1, 1, 1], 1 + 1, 0),  # a life lost inside it: the game goes on, the sum does not
        ([0, 0, 0, 1], [1, 1, 1, 1], 1 + 1 + 1, 0),
        ([0, 1, 1, 1], [1, 1, 0, 0], 1, 0),
        ([0, 0, 0, 0], [1, 1, 1, 0], 1 + 1, 0.25),  # a time limit
    ],
)
def test_n_step(terminal, valid, reward, discount):
    flags = (torch.tensor(flag).bool()[:, None] for flag in (terminal, valid))
    found = n_step(torch.tensor([[99.0], [1], [2], [4]]), *flags, gamma=0.5)
    assert [x.item() for x in found] == [reward, discount]


@given(st.floats(-15, 15) | st.sampled_from([0.0, 0.4, -10.0, 10.0]), st.sampled_from([0, 0.5, 0.99, 1]))
def test_the_projection_is_the_papers_formula_and_loses_no_mass(reward, discount):
    atoms, p = torch.linspace(-10, 10, 51), torch.linspace(0, 3, 51).softmax(0)
    values = reward + discount * atoms
    expected = (1 - (values.clamp(-10, 10) - atoms[:, None]).abs() / 0.4).clamp(min=0) @ p
    found = project(values[None], p[None], atoms)[0]
    assert found == pytest.approx(expected, abs=1e-4)
    assert found.sum() == pytest.approx(1, abs=1e-5)


@pytest.mark.parametrize(("span", "remembers"), [(0, False), (1000, True)])
def test_a_span_lets_an_untrained_lstm_keep_its_state_for_long(span, remembers):
    lstm, silence = StackedLSTM(1, 1, [16], False, span), torch.zeros(300, 2, 1)
    start = torch.tensor([[0.0], [1.0]]).expand(2, 32)
    _, (one, other) = lstm(start, silence, silence, silence[..., 0], silence[..., 0].bool())
    assert ((one - other).abs().max() > 0.3) == remembers


def test_the_squashed_gaussian_agrees_with_torch():
    mean, log_std, noise = torch.randn(3, 5, 2, dtype=torch.float64) / 2
    action, log_prob = squashed_gaussian(mean, log_std, noise)
    reference = TransformedDistribution(Normal(mean, log_std.exp()), TanhTransform())
    torch.testing.assert_close(log_prob, reference.log_prob(action).sum(-1))


def test_a_saturated_action_keeps_a_finite_density_and_a_gradient():
    mean = torch.tensor([[20.0, -20.0]], requires_grad=True)
    squashed_gaussian(mean, torch.zeros(1, 2), torch.zeros(1, 2))[1].backward()
    assert mean.grad.tolist() == [[2, -2]]


def test_a_noisy_layer_equals_noisy_weights():
    layer, x, noise = NoisyLinear(4, 3, 0.5), torch.randn(5, 4), torch.randn(7)
    noise_in, noise_out = (noise.sign() * noise.abs() ** 0.5).split([4, 3])
    weight = layer.mean.weight + 0.5 / 4**0.5 * torch.outer(noise_out, noise_in)
    torch.testing.assert_close(layer(x, noise), x @ weight.T + layer.mean.bias + 0.5 / 3**0.5 * noise_out)


def test_a_moving_averages_rate_is_the_weight_of_its_source():
    source = torch.nn.Linear(1, 1)
    source.bias.data.fill_(1)
    average = MovingAverage(source)
    source.bias.data.fill_(3)
    average.follow(0.05)
    assert average.copy.bias.item() == pytest.approx(1.1)


@pytest.mark.parametrize("first", [(4, 4, 4), (4, 8, 4), (4, 3, 2), (4, 5, 5), (4, 3, 1)])
@pytest.mark.parametrize("shape", [(20, 40, 3), (23, 21, 1)])
@pytest.mark.parametrize(("frames", "differences"), [(3, False), (3, True), (1, True)])
def test_the_fast_first_layer_is_a_plain_convolution_of_stacked_frames(first, shape, frames, differences):
    stack = ConvStack(frames, shape, EncoderSettings(convs=(first, (5, 3, 1)), differences=differences))
    pixels = torch.randint(256, (2, frames, *shape), dtype=torch.uint8)
    x = pixels.permute(0, 1, 4, 2, 3) / 255 - 0.5
    if differences:
        x = torch.cat([x.diff(dim=1), x[:, -1:]], 1)
    plain = stack.rest[0](stack.first(x.flatten(1, 2)).relu()).relu()
    found = stack(pixels)
    torch.testing.assert_close(found, plain.permute(0, 2, 3, 1))
    assert found[0].numel() == stack.features
    gradients = [torch.autograd.grad(y.square().sum(), stack.first.weight)[0] for y in (found, plain)]
    torch.testing.assert_close(*gradients, rtol=1e-3, atol=1e-3)


@pytest.mark.parametrize("kind", ["shift", "crop"])
def test_random_views_are_all_the_crops_with_one_offset_for_a_whole_stack(kind):
    stack = torch.randint(256, (2, 7, 9, 3), dtype=torch.uint8)
    augmentation = Augmentation(kind=kind, pixels=2)
    height, width, _ = augmentation.output_shape((7, 9, 3))
    source = F.pad(stack.movedim(3, 1), [2] * 4, "replicate").movedim(1, 3) if kind == "shift" else stack
    crops = {source[:, y : y + height, x : x + width].numpy().tobytes() for y, x in np.ndindex(5, 5)}
    views = augmentation.random({"image": stack.expand(400, *stack.shape)}, torch.Generator().manual_seed(0))
    assert {view.numpy().tobytes() for view in views["image"]} == crops
    assert torch.equal(augmentation.plain_view({"image": stack[None]})["image"][0], source[:, 2:-2, 2:-2])


def test_the_compiled_relu_has_torchs_gradient():
    x, pull = torch.tensor([-2.0, 0.0, 1e-30, 3.0], requires_grad=True), torch.tensor([1.0, 2.0, 3.0, -4.0])
    y = torch.compile(relu, backend="aot_eager", fullgraph=True)(x)
    assert torch.equal(y, x.relu())
    assert torch.autograd.grad(y, x, pull)[0].tolist() == [0, 0, 3, -4]
