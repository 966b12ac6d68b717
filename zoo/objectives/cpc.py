"""Contrastive predictive coding (van den Oord, Li and Vinyals 2018, arXiv:1807.03748, sections 2 and 3.4).

From the recurrent context c_t, one linear map for each horizon k scores every latent of the batch as z' W_k c_t.
The loss is the cross-entropy of picking z_{t+k}. Gradients flow through the context and all the latents.
"""

import torch
from pydantic import NonNegativeFloat, PositiveInt
from torch import Generator, Tensor, nn

from zoo.batch import Batch, Tensors
from zoo.errors import ZooError
from zoo.nn.compiling import compilable
from zoo.nn.layers import silence
from zoo.nn.measures import masked_mean, share
from zoo.objectives.base import Encoded, Host, Objective, ObjectiveSettings


class CPCSettings(ObjectiveSettings):
    weight: NonNegativeFloat = 0.1
    horizons: PositiveInt = 8  # they start at the first whose stack shares no frame with the context's
    context_every: PositiveInt = 1  # rows


class CPC(Objective):
    Settings = CPCSettings
    settings: CPCSettings

    def __init__(self, host: Host, s: CPCSettings) -> None:
        super().__init__(host, s)
        self.maps = nn.Linear(self.need_states("cpc"), s.horizons * host.encoder.features)
        silence(self.maps)

    def loss(self, batch: Batch, encoded: Encoded, generator: Generator) -> Tensors:
        losses, hits, valid = self._contrast(encoded, batch, self.settings.context_every)
        return {
            "loss": masked_mean(losses, valid),
            "accuracy": share(hits, valid),
            "nearest_accuracy": share(hits[..., 0], valid[..., 0]),
            "farthest_accuracy": share(hits[..., -1], valid[..., -1]),
            "chance": losses.new_full((), 1 / batch.reward.numel()),
        }

    def errors(self, batch: Batch, generator: Generator) -> Tensor:
        """The loss of the nearest prediction that ends at each row."""
        losses, _, valid = self._contrast(self.host.follow(self.embed_rows(batch), batch), batch, 1)
        nearest = (losses * valid)[..., 0]
        return torch.cat([nearest.new_zeros(len(batch.real) - len(nearest), nearest.shape[1]), nearest])

    def _contrast(self, encoded: Encoded, batch: Batch, every: int) -> tuple[Tensor, ...]:
        assert encoded.states is not None
        assert encoded.embeddings is not None
        if len(batch.first) <= (nearest := self.host.spaces.frames):
            raise ZooError(f"cpc predicts {nearest} rows ahead or more. Lengthen the rollout, or lower env.frames.")
        return self._info_nce(encoded.states, encoded.embeddings, batch.first, every)

    @compilable
    def _info_nce(self, contexts: Tensor, latents: Tensor, first: Tensor, every: int) -> tuple[Tensor, ...]:
        """The losses and the hits (T', B, K), and whether the target lies in the window and in the same episode."""
        (rows, size), nearest, horizons = first.shape, self.host.spaces.frames, self.settings.horizons
        now = torch.arange(0, rows - nearest, every, device=first.device)
        then = now[:, None] + nearest + torch.arange(horizons, device=first.device)
        episode, within = first.cumsum(0), then.clamp(max=rows - 1)
        valid = (then < rows)[:, None] & (episode[within].transpose(1, 2) == episode[now][..., None])
        truth = within[:, None] * size + torch.arange(size, device=first.device)[:, None]

        predicted = self.maps(contexts[: rows - nearest : every]).unflatten(-1, (horizons, -1))
        logits = (predicted @ latents.flatten(0, 1).T).float()
        return logits.logsumexp(-1) - logits.gather(-1, truth[..., None])[..., 0], logits.argmax(-1) == truth, valid
