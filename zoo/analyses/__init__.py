"""The analyses of Loss is its own Reward (arXiv:1612.07307), on saved agents."""
