"""Value replay (UNREAL, arXiv:1611.05397, section 3.3): the critic's own regression, once more on recent sequences."""

from pydantic import NonNegativeFloat, PositiveInt
from torch import Generator

from zoo.batch import Batch, Tensors
from zoo.errors import ZooError
from zoo.nn.measures import masked_mean
from zoo.objectives.base import Encoded, Host, Objective, ObjectiveSettings


class ValueReplaySettings(ObjectiveSettings):
    weight: NonNegativeFloat = 0.5
    batch_size: PositiveInt = 8  # sequences, drawn evenly: a skew towards rewards would bias the values
    steps: PositiveInt = 16  # in each


class ValueReplay(Objective):
    Settings = ValueReplaySettings
    settings: ValueReplaySettings
    needs_plain_reward = True

    def __init__(self, host: Host, s: ValueReplaySettings) -> None:
        super().__init__(host, s)
        if host.critic is None:
            raise ZooError("value_replay has no meaning here: this critic learns from replay already. Use a2c or ppo.")
        if s.separate_encoder_lr:
            raise ZooError("value_replay trains the critic too, so it cannot take a separate_encoder_lr.")
        self.request = host.sequences(s.batch_size, s.steps + 1)

    def loss(self, batch: Batch, encoded: Encoded, generator: Generator) -> Tensors:
        assert self.host.critic is not None
        read = self.host.read(self.embed_rows(batch), batch)
        errors, measures = self.host.critic.value_errors(read, batch._replace(obs={}))
        return {"loss": 0.5 * masked_mean(errors, batch.real)} | measures
