"""Contrastive predictive coding in an agent (van den Oord, Li and Vinyals 2018, arXiv:1807.03748, section 3.4).

A recurrent actor-critic whose state also picks out its own future latents (`zoo.objectives.cpc`).
The departures are in docs/cpc.md.
"""

from zoo.methods.model_free import ModelFree


class CPC(ModelFree):
    own_objectives, usual_backbone = ("cpc",), "a2c"
