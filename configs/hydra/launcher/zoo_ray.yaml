# For zoo/sweeps/on_ray.py: the arguments of ray.init, and of each job's ray.remote.
ray:
  init: {include_dashboard: false, logging_level: warning}
  remote:
    num_cpus: ${threads}
