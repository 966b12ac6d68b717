"""The zoo's own agent: an off-policy learner whose encoder also learns to predict frames. See docs/fusion.md."""

from zoo.methods.model_free import ModelFree


class Fusion(ModelFree):
    own_objectives = ("observation_prediction",)
