"""What happens around the updates: metrics, evaluation, progress and saving."""

from zoo.callbacks.evaluation import Atari100kEvaluation, DMControlEvaluation, Evaluation
from zoo.callbacks.metrics import Metrics
from zoo.callbacks.predictions import Predictions

__all__ = ["Atari100kEvaluation", "DMControlEvaluation", "Evaluation", "Metrics", "Predictions"]
