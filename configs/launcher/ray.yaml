# @package _global_
# On the cluster that RAY_ADDRESS names, or else on one that Ray starts on this machine.
defaults:
  - override /hydra/launcher: ray
threads: 1
hydra:
  mode: MULTIRUN
  launcher:
    ray:
      init: {include_dashboard: false}
      remote: {num_cpus: "${threads}"}
