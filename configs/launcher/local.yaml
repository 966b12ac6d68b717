# @package _global_
# Runs side by side on this machine, as many as its cores and memory hold.
defaults:
  - override /hydra/launcher: joblib
hydra:
  mode: MULTIRUN
  launcher: {n_jobs: -1, batch_size: 1}
