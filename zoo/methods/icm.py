"""Curiosity-driven exploration (Pathak, Agrawal, Efros and Darrell 2017, arXiv:1705.05363).

A base agent that is also paid for what it fails to predict (`zoo.objectives.curiosity`). With the backbone's
`extrinsic_weight=0` that is its only reward. The departures are in docs/icm.md.
"""

from zoo.methods.model_free import ModelFree


class ICM(ModelFree):
    own_objectives = ("curiosity",)
