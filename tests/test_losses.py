"""Each loss against a case worked out sample by sample, and the gradients that must not flow."""

import math

import numpy as np
import pytest
import torch
from helpers import TOYS, first_batches, small, toy_data
from torch.distributions import Normal

from zoo.methods import CURL
from zoo.objectives import Encoded


def prepared(backbone, settings=None, **arguments):
    """An agent whose trailing copies differ from their sources, and a batch with terminal rows in it."""
    data = toy_data(TOYS[backbone], 300)
    agent = small(CURL, data, {"batch_size": 8, "n_step": 2, "gamma": 0.9} | (settings or {}), **arguments)
    torch.manual_seed(0)
    for parameter in agent.parameters():
        parameter.data += 0.05 * torch.randn_like(parameter)
    batch = first_batches(agent, data)["backbone"]
    assert 0 < batch.terminal[-1].sum() < 8
    return agent, batch


def returns_of(batch, b):
    total = 0.0
    for k in (1, 2):
        total += 0.9 ** (k - 1) * batch.reward[k, b].item()
        if batch.terminal[k, b]:
            return total, 0.0
    return total, 0.81


def sample_by_hand(actor, features, noise):
    mean, log_std = actor(features)
    raw = (mean + log_std.exp() * noise).double()
    log_prob = Normal(mean, log_std.exp()).log_prob(raw) - (1 - raw.tanh() ** 2).log()
    return raw.tanh().float(), log_prob.sum(-1)


def trained(agent):
    return {name for name, weight in agent.named_parameters() if weight.grad is not None and weight.grad.any()}


def under(agent, *prefixes):
    return {name for name, _ in agent.named_parameters() if name.startswith(prefixes)}


@pytest.mark.parametrize("target_encoder", [False, True])
def test_sac_critic(target_encoder):
    agent, batch = prepared("sac", {"target_encoder": target_encoder})
    sac, obs, next_obs, noise = agent.backbone, batch.observation(0), batch.observation(-1), torch.randn(8, 1)
    action, log_prob = sample_by_hand(sac.actor, sac.encoder(next_obs), noise)
    next_q = sac.target_q(sac.target_projection((sac.target_encoder or sac.encoder)(next_obs)), action).tolist()
    q, alpha = sac.q(sac.projection(sac.encoder(obs)), batch.action[1]).tolist(), sac.log_alpha.exp().item()
    expected = 0.0
    for b in range(8):
        reward, discount = returns_of(batch, b)
        y = reward + discount * (min(next_q[0][b], next_q[1][b]) - alpha * log_prob[b].item())
        expected += ((q[0][b] - y) ** 2 + (q[1][b] - y) ** 2) / 8

    loss = sac.critic_loss(obs, next_obs, batch, noise)[0]
    assert loss.item() == pytest.approx(expected, rel=1e-3)
    loss.backward()
    assert trained(agent) == under(agent, "backbone.encoder", "backbone.projection", "backbone.q")


def test_sac_actor_and_temperature():
    agent, batch = prepared("sac")
    sac, noise = agent.backbone, torch.randn(8, 1)
    features, alpha = sac.encoder(batch.observation(0)).detach(), sac.log_alpha.exp().item()
    action, log_prob = sample_by_hand(sac.actor, features, noise)
    q1, q2 = sac.q(sac.projection(features), action)
    losses = sac.actor_loss(features, noise)
    assert losses["actor/loss"].item() == pytest.approx((alpha * log_prob - q1.minimum(q2)).mean().item(), abs=1e-3)
    (losses["actor/loss"] + losses["alpha/loss"]).backward()
    assert sac.log_alpha.grad.item() == pytest.approx(alpha * (1 - log_prob.mean().item()), abs=1e-3)


def test_the_actors_step_moves_only_the_actor_its_temperature_and_the_targets():
    agent, batch = prepared("sac")
    sac, before = agent.backbone, {name: weight.clone() for name, weight in agent.named_parameters()}
    sac.step(sac.encoder(batch.observation(0)).detach(), sac.optimizers(), torch.Generator(), update=0)
    moved = {name for name, weight in agent.named_parameters() if not torch.equal(weight, before[name])}
    assert moved == under(agent, "backbone.actor", "backbone.log_alpha", "backbone.target_")
    assert not trained(agent), "no gradient is left over for the critic's next step"


@pytest.mark.parametrize("target_encoder", [False, True])
def test_rainbow(target_encoder):
    agent, batch = prepared("rainbow", {"atoms": 5, "value_limit": 1, "target_encoder": target_encoder})
    net, obs, next_obs = agent.backbone, batch.observation(0), batch.observation(-1)
    batch, noise = batch._replace(weight=torch.linspace(0.2, 1, 8)), net._noise(2, torch.Generator())
    with torch.no_grad():
        now = net.head(net.encoder(obs), noise[0]).softmax(-1).numpy()
        online = net.head(net.encoder(next_obs), noise[0]).softmax(-1).numpy()
        target = net.target_head((net.target_encoder or net.encoder)(next_obs), noise[1]).softmax(-1).numpy()
    atoms, expected = np.array([-1, -0.5, 0, 0.5, 1]), np.zeros(8)
    assert ((online @ atoms).argmax(1) != (target @ atoms).argmax(1)).any(), "double Q must matter here"
    for b, i, j in np.ndindex(8, 5, 5):
        reward, discount = returns_of(batch, b)
        share = max(0, 1 - abs(np.clip(reward + discount * atoms[j], -1, 1) - atoms[i]) / 0.5)
        expected[b] -= share * target[b, (online[b] @ atoms).argmax(), j] * math.log(now[b, batch.action[1, b], i])

    loss, _, errors, _ = net.distributional_loss(obs, next_obs, batch, noise)
    assert errors.numpy() == pytest.approx(expected, rel=1e-4)
    assert loss.item() == pytest.approx((batch.weight.numpy() * expected).mean(), rel=1e-4)
    loss.backward()
    assert trained(agent) == under(agent, "backbone.encoder", "backbone.head")


@pytest.mark.parametrize("head", ["own", "critic"])
def test_contrastive(head):
    agent, batch = prepared("sac", {"augmentation": {"pixels": 0}}, objectives={"contrastive": {"head": head}})
    curl, obs = agent.parts["contrastive"], batch.observation(0)
    features = agent.backbone.encoder(obs)
    queries, keys = (curl.head or agent.backbone.projection)(features), curl.key(obs)
    scale = curl.settings.logit_scale
    logits = [[scale * (query @ curl.bilinear @ key).item() for key in keys] for query in queries]
    expected = sum(math.log(sum(map(math.exp, row))) - row[i] for i, row in enumerate(logits)) / 8

    found = curl.loss(batch, Encoded(obs, features), torch.Generator())
    assert found["loss"].item() == pytest.approx(expected, rel=1e-4)
    assert found["accuracy"].item() == sum(np.argmax(row) == i for i, row in enumerate(logits)) / 8
    found["loss"].backward()
    projection = "objectives.contrastive.head" if head == "own" else "backbone.projection"
    assert trained(agent) == under(agent, "backbone.encoder", projection, "objectives.contrastive.bilinear")


@pytest.mark.parametrize("backbone", TOYS)
def test_each_weight_has_one_optimiser(backbone):
    agent, _ = prepared(backbone)
    groups = [group for optimizer in agent.configure_optimizers() for group in optimizer.param_groups]
    stepped = sorted(id(weight) for group in groups for weight in group["params"])
    assert stepped == sorted(id(weight) for weight in agent.parameters() if weight.requires_grad)
