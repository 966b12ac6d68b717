"""The zoo's own agent: an off-policy learner whose encoder also learns a latent model. See docs/fusion.md."""

from zoo.methods.model_free import ModelFree


class Fusion(ModelFree):
    own_objectives = ("self_prediction",)
