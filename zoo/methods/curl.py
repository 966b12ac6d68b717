"""CURL (Srinivas, Laskin and Abbeel 2020, arXiv:2004.04136).

A base agent plus one loss: SAC for continuous actions or data-efficient Rainbow for discrete ones, whose
encoder also learns to match two random views of a frame stack (`zoo.objectives.contrastive`).
The departures from the paper are in docs/curl.md.
"""

from zoo.methods.model_free import ModelFree


class CURL(ModelFree):
    own_objectives = ("contrastive",)
