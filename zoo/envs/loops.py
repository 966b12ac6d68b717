"""The loop-closure label of Mirowski et al. 2017 (arXiv:1611.03673, section 2.2)."""

import numpy as np


def closes_loop(path: np.ndarray, near: float, far: float) -> bool:
    """Whether the newest of an episode's positions (N, 2) is `near` an earlier one, and the path went `far` between."""
    distance = np.linalg.norm(path - path[-1], axis=1)
    away = np.flatnonzero(distance >= far)
    return bool(len(away) and (distance[: away[-1]] <= near).any())
