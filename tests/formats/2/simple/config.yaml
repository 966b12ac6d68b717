format: 2
extended_from: []
settings:
  model: {name: simple, method: SimPLe, backbone: simple}
  env:
    name: gym
    id: toys:Slide-v0
    size: null
    frames: 3
    max_episode_steps: 27000
    extras: []
  recipe: debug
  seed: 0
  steps: 60
  replay_capacity: null
  simple:
    model:
      patch: 4
      background: true
      recurrent: 0
      channels: [8, 8]
      action_embedding: 32
      early_action: true
      bits:
        bytes: 2
        convs:
        - [8, 2, 2]
        units: 8
        dropout: 0.0
      dropout: 0.0
      middle_dropout: 0.0
      output: change
      clip: 4.0
      pixel_weight: 20.0
      reward_bins: 31
      reward_limit: 20.0
      reward_reads: map
      reward_by: mean
      updates: 5
      multiples: []
      batch_size: 2
      targets: 2
      optimizer: adam
      lr: 0.001
      warmup: 0.0
      ramp: 0.8888888888888888
    ppo:
      encoder:
        convs:
        - [8, 4, 4]
        - [8, 3, 2]
        centre: true
        differences: true
        init: orthogonal
      augment: false
      augmentation: {kind: shift, pixels: 2}
      batch_size: 8
      gamma: 0.97
      clip_rewards: false
      envs: 2
      rollout: 4
      epochs: 2
      hidden: 32
      layer_norm: true
      mix: 0.95
      clip: 0.2
      value_weight: 0.5
      normalise_values: true
      entropy: 0.08
      lr: 0.0005
      adam_betas: [0.9, 0.999]
      adam_eps: 1.0e-05
      max_grad_norm: 0.5
      evaluation_temperature: 0.5
      iterations: 5
      multiples: []
      real_iterations: 2
    rounds: 2
    last_collection: true
  objectives: []
  evaluation: {episodes: 2, curve_every: 200, curve_episodes: 1, curve_limit: 50,
    held_out_decisions: 30}
