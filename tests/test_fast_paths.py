"""bf16 and the compiler's special cases give the gradients of plain fp32."""

import pytest
import torch
from helpers import BRIEF, MODEL_BASED, TOYS, batches_by_phase, small, small_model_based, toy_data
from torch.nn.utils import parameters_to_vector

from zoo.methods import CURL
from zoo.nn import compiling
from zoo.nn.encoder import ConvStack, EncoderSettings


def first_gradients(agent, phase, batches, bf16):
    """What each optimiser is given at its first step. No weight moves."""
    optimizers, found = agent.configure_optimizers(), {}

    def take(optimizer, *_):
        weights = [p for group in optimizer.param_groups for p in group["params"] if p.grad is not None]
        if weights and optimizer not in found:
            found[optimizer] = parameters_to_vector(p.grad.contiguous() for p in weights)
        optimizer.zero_grad()

    for optimizer in optimizers:
        optimizer.register_step_pre_hook(take)
    torch.manual_seed(0)
    with torch.autocast("cpu", torch.bfloat16, bf16, cache_enabled=False):
        agent.update(phase, batches, optimizers)
    return list(found.values())


@pytest.mark.parametrize("case", [*TOYS, *MODEL_BASED])
def test_bf16_gives_the_gradients_of_fp32(case):
    data = toy_data(TOYS.get(case, "toys:SlideContinuous-v0"), 60)
    agent = small(CURL, data) if case in TOYS else small_model_based(case, data, BRIEF[case])
    gaps = []
    for phase, batches in batches_by_phase(agent, data).items():
        plain, fast = (first_gradients(type(agent)(**agent.hparams), phase, batches, bf16) for bf16 in (False, True))
        gaps += [((a - b).norm() / a.norm()).item() for a, b in zip(plain, fast, strict=True) if a.any()]
    assert 0 < max(gaps) < 0.2  # most are under 0.05; the gradient that reaches an actor through a dream is noisier


@pytest.mark.parametrize("slow_bytes", [False, True])
@pytest.mark.parametrize("centre", [False, True])
def test_a_compiled_encoder_has_the_plain_features_and_gradients(centre, slow_bytes, monkeypatch):
    monkeypatch.setattr(compiling, "_READS_BYTES_SLOWLY", slow_bytes)
    torch.compiler.reset()
    torch.manual_seed(0)
    stack = ConvStack(3, (16, 16, 3), EncoderSettings(convs=((4, 4, 4), (4, 3, 1)), centre=centre))
    pixels = torch.randint(256, (2, 3, 20, 20, 3), dtype=torch.uint8)[:, :, 2:-2, 2:-2]
    plain, fast = stack(pixels), torch.compile(stack, backend="aot_eager", fullgraph=True)(pixels)
    torch.testing.assert_close(fast, plain)
    torch.testing.assert_close(*(torch.autograd.grad(y.square().sum(), stack.parameters()) for y in (fast, plain)))
