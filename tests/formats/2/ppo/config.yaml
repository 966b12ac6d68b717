format: 2
extended_from: []
settings:
  model: {name: ppo, method: ModelFree, backbone: ppo}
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
    rollout: 8
    epochs: 2
    hidden: 32
    layer_norm: true
    mix: 0.95
    clip: 0.2
    value_weight: 0.5
    normalise_values: true
    entropy: 0.01
    lr: 0.0005
    adam_betas: [0.9, 0.999]
    adam_eps: 1.0e-05
    max_grad_norm: 0.5
    evaluation_temperature: 0.5
  objectives: []
  evaluation: {episodes: 2, curve_every: 200, curve_episodes: 1, curve_limit: 50,
    held_out_decisions: 30}
