# @package _global_
# On the cluster that RAY_ADDRESS names, or else on one that Ray starts on this machine.
defaults:
  - override /hydra/launcher: zoo_ray
threads: 1
hydra:
  mode: MULTIRUN
