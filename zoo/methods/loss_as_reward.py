"""Any objective's loss as an intrinsic reward: what Loss is its own Reward proposes in section 3.2, and never ran."""

from torch import Generator, Tensor, nn

from zoo.batch import Batch
from zoo.errors import ZooError
from zoo.nn.layers import MovingAverage
from zoo.nn.measures import Deviation
from zoo.objectives import Objective

_SLOW_RATE = 0.01


class LossAsReward(nn.Module):
    """`loss` pays a transition's own loss, which noise keeps high for ever. `progress` pays how much lower that is
    than under a slow average of the weights, the host's included.
    """

    def __init__(self, name: str, part: Objective) -> None:
        super().__init__()
        if type(part).errors is Objective.errors:
            raise ZooError(f"{name}.as_reward needs the loss of each transition, and {name} has no `errors` method.")
        host = part.host
        lent = [module for module in (host.encoder, host.projection, host.critic) if isinstance(module, nn.Module)]
        self.slow = MovingAverage(nn.ModuleList([part, *lent])) if part.settings.as_reward == "progress" else None
        self.deviation = Deviation()

    def forward(self, part: Objective, batch: Batch, generator: Generator) -> Tensor:
        twin = generator if self.slow is None else generator.clone_state()  # both must meet the same luck
        errors = part.errors(batch, generator)
        if self.slow is not None:
            errors = (next(self.slow.copy.children()).errors(batch, twin) - errors).clamp(min=0)  # type: ignore[operator]
            self.slow.follow(_SLOW_RATE)
        return part.settings.as_reward_scale * self.deviation(errors, batch.real)
