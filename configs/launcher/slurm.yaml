# @package _global_
# One array job. Add your cluster's own: hydra.launcher.partition=gpu hydra.launcher.gpus_per_node=1
defaults:
  - override /hydra/launcher: submitit_slurm
threads: 2
hydra:
  mode: MULTIRUN
  launcher:
    name: zoo
    cpus_per_task: ${threads}
    mem_gb: 16
    timeout_min: 120
    max_num_timeout: 100  # a job that runs out of time saves, and is queued again
