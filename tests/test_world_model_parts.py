"""The mathematics under the world models, against torch's distributions and plain loops."""

import pytest
import torch
import torch.distributions as D
from torch import nn

from zoo.methods.plan2explore import Ensemble, EnsembleSettings
from zoo.nn.bits import BitsSettings, Predictor
from zoo.nn.distributions import BoundedGaussian, Categorical, Gaussian, Scalar, WideGaussian
from zoo.nn.evolution import Search, SearchSettings
from zoo.nn.maps import convolve, deconvolve, from_patches, to_patches
from zoo.nn.mdn_rnn import Forecast
from zoo.nn.returns import lambda_returns


@pytest.fixture(autouse=True)
def seeded():
    torch.manual_seed(0)


@pytest.mark.parametrize("family", [Gaussian(3), BoundedGaussian(3), WideGaussian(3), Categorical(3, 4, unimix=0.1)])
def test_a_family_agrees_with_torch(family):
    def reference(stats):
        if isinstance(family, Categorical):
            return D.Independent(D.OneHotCategorical(0.9 * stats.view(3, 4).softmax(-1) + 0.025), 1)
        return D.Independent(D.Normal(*family.moments(stats)), 1)

    stats, other = torch.randn(2, family.statistics)
    samples = family.sample(stats, family.noise(torch.Generator().manual_seed(0), 40_000))
    expected = reference(stats)
    torch.testing.assert_close(samples.mean(0), expected.mean.flatten(), atol=0.1, rtol=0)
    torch.testing.assert_close(family.log_prob(stats, samples[0]), expected.log_prob(samples[0].view_as(expected.mean)))
    torch.testing.assert_close(family.entropy(stats), expected.entropy())
    torch.testing.assert_close(family.kl(stats, other), D.kl_divergence(expected, reference(other)))


@pytest.mark.parametrize(("target", "learned"), [(0, 0), (-0.3, -0.3), (7.5, 7.5), (1e6, 100)])
def test_a_two_hot_head_learns_its_target_up_to_the_limit(target, learned):
    scalar, logits = Scalar(21, limit=100), torch.zeros(21, requires_grad=True)
    assert scalar.mean(logits).item() == pytest.approx(0, abs=1e-6)
    scalar.loss(logits, torch.tensor(float(target))).backward()
    optimum = (1 / 21 - logits.grad).clamp(min=1e-12).log()
    assert scalar.mean(optimum).item() == pytest.approx(learned, abs=1e-2)


def test_lambda_returns_are_the_mixture_of_n_step_returns():
    (reward, value), discount, mix = torch.randn(2, 4), torch.tensor([0.9, 0.5, 0.0, 0.9]), 0.7

    def n_step(start, n):
        rest = value[start] if n == 1 else n_step(start + 1, n - 1)
        return reward[start] + discount[start] * rest

    expected = [
        sum((1 - mix) * mix ** (n - 1) * n_step(t, n) for n in range(1, 4 - t)) + mix ** (3 - t) * n_step(t, 4 - t)
        for t in range(4)
    ]
    torch.testing.assert_close(lambda_returns(reward, discount, value, mix), torch.stack(expected))


def test_each_latent_has_its_own_mixture_and_temperature_widens_it():
    logits, means, log_stds = torch.randn(3, 5, 2)
    forecast, z = Forecast(logits, means, log_stds, None, None), torch.randn(2)

    def reference(temperature):
        components = D.Normal(means.T, log_stds.T.exp() * temperature**0.5)
        return D.MixtureSameFamily(D.Categorical(logits=logits.T / temperature), components)

    torch.testing.assert_close(forecast.log_density(z), reference(1).log_prob(z))
    for temperature in (0.3, 1.5):
        samples = forecast.sample(temperature, torch.rand(100_000, 2), torch.randn(100_000, 2))
        torch.testing.assert_close(samples.var(0), reference(temperature).variance, atol=0, rtol=0.05)


@pytest.mark.parametrize("diagonal", [True, False])
def test_the_search_climbs_and_is_restored_exactly(diagonal):
    settings, peak = SearchSettings(population=12, sigma=0.5, diagonal=diagonal), torch.randn(3, 2)
    search = Search(torch.zeros(3, 2), settings, seed=0)
    for _ in range(60):
        search.tell((-(search.candidates - peak).square().sum((1, 2))).tolist())
    torch.testing.assert_close(search.mean, peak, atol=0.02, rtol=0)
    assert torch.equal(Search.restored(search.state_dict(), settings).candidates, search.candidates)


def test_disagreement_falls_where_there_is_data_even_if_that_is_noisy():
    ensemble, generator = Ensemble(2, 1, 3, EnsembleSettings(hidden=(16,))), torch.Generator().manual_seed(0)
    optimizer, action = torch.optim.Adam(ensemble.parameters(), 3e-3), torch.zeros(4, 64, 1)
    before = ensemble.disagreement(seen := torch.rand(4, 64, 2), action).mean()
    for _ in range(300):
        optimizer.zero_grad()
        first, draws = torch.zeros(4, 64, dtype=torch.bool), ensemble.resample(64, generator)
        ensemble.loss(torch.rand(4, 64, 2), action, torch.randn(4, 64, 3), first, draws).backward()
        optimizer.step()
    assert 3 * ensemble.disagreement(seen, action).mean() < min(before, ensemble.disagreement(seen - 5, action).mean())


def test_the_predictor_draws_bytes_that_depend_on_the_earlier_ones():
    predictor, features = Predictor(1, BitsSettings(bytes=2, units=16)), torch.ones(64, 1)
    optimizer = torch.optim.Adam(predictor.parameters(), 3e-2)
    for _ in range(150):
        optimizer.zero_grad()
        predictor.loss(features, torch.randn(64, 1).expand(-1, 16)).mean().backward()  # all bits on, or all off
        optimizer.step()
    sums = predictor.sample(torch.ones(1000, 1), torch.rand(1000, 2)).sum(1)
    assert min((sums == 16).sum(), (sums == -16).sum()) > 400


@pytest.mark.parametrize("shape", [(8, 8, 3), (7, 10, 1), (6, 6, 2)])
@pytest.mark.parametrize("side", [1, 2, 3, 4])
def test_patches_lose_nothing_and_a_tiled_convolution_is_torchs(shape, side):
    image = torch.randint(256, (2, *shape), dtype=torch.uint8)
    assert torch.equal(from_patches(to_patches(image, side), side)[:, : shape[0], : shape[1]], image)
    conv, x = nn.Conv2d(shape[2], 5, side, side), image / 255
    torch.testing.assert_close(convolve(conv, x), conv(x.movedim(3, 1)).movedim(1, 3))


@pytest.mark.parametrize(
    ("sides", "outputs", "kernel", "stride"),
    [((1, 1), 9, 5, 2), ((3, 4), 3, 6, 2), ((2, 2), 4, 8, 4), ((3, 2), 2, 3, 1), ((3, 3), 3, 5, 2)],
)
@pytest.mark.parametrize("padding", [0, 1])
def test_a_transposed_convolution_has_torchs_values_and_gradients(sides, outputs, kernel, stride, padding):
    conv, x = nn.ConvTranspose2d(5, outputs, kernel, stride, padding), torch.randn(2, *sides, 5, requires_grad=True)
    ours, theirs = deconvolve(conv, x), conv(x.movedim(3, 1)).movedim(1, 3)
    torch.testing.assert_close(ours, theirs)
    pull = torch.randn(theirs.shape)
    torch.testing.assert_close(*(torch.autograd.grad(y, [x, *conv.parameters()], pull) for y in (ours, theirs)))
