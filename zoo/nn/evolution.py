"""CMA-ES (Hansen 2016, arXiv:1604.00772), from the `cma` package, with a state that is plain data."""

import math
from typing import Any

import numpy as np
import torch
from pydantic import Field, PositiveFloat
from torch import Tensor

from zoo.settings import Settings


class SearchSettings(Settings):
    population: int = Field(48, ge=4)
    sigma: PositiveFloat = 0.1
    diagonal: bool = True  # a full covariance costs n² numbers, and learns slowly where n is in the thousands


class Search:
    """Maximises. Its state is where it began and the scores that it was told, from which it is played again."""

    def __init__(self, origin: Tensor, settings: SearchSettings, seed: int) -> None:
        import cma  # it takes a second, and only this method needs it

        self._origin, self._seed, self._told = origin.cpu().clone(), seed, list[list[float]]()
        rng = np.random.default_rng(seed)
        options = {
            "popsize": settings.population,
            "CMA_diagonal": settings.diagonal,
            "randn": lambda *shape: rng.standard_normal(shape),
            "seed": math.nan,  # leave NumPy's global generator alone
            "verbose": -9,
        }
        self._strategy = cma.CMAEvolutionStrategy(self._origin.flatten().double().numpy(), settings.sigma, options)
        self._ask()

    @property
    def mean(self) -> Tensor:
        return torch.tensor(self._strategy.mean, dtype=torch.float32).view_as(self._origin)

    @property
    def sigma(self) -> float:
        return float(np.mean(self._strategy.stds))

    def tell(self, scores: list[float]) -> None:
        """Take a score for each of the `candidates`, and draw the next generation."""
        self._strategy.tell(self._asked, [-score for score in scores])
        self._told.append(scores)
        self._ask()

    def state_dict(self) -> dict[str, Any]:
        return {"origin": self._origin, "seed": self._seed, "told": torch.tensor(self._told, dtype=torch.float64)}

    @classmethod
    def restored(cls, state: dict[str, Any], settings: SearchSettings) -> Search:
        search = cls(state["origin"], settings, state["seed"])
        for scores in state["told"].tolist():
            search.tell(scores)
        return search

    def _ask(self) -> None:
        self._asked = self._strategy.ask()
        self.candidates = torch.from_numpy(np.array(self._asked, np.float32)).view(-1, *self._origin.shape)
