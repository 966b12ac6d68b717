format: 1
extended_from: []
settings:
  model: {name: curl, method: CURL, backbone: sac}
  env:
    name: gym
    id: toys:SeekContinuous-v0
    size: null
    frames: 3
    max_episode_steps: 27000
    extras: []
  recipe: debug
  seed: 0
  steps: 60
  replay_capacity: null
  sac:
    encoder:
      convs:
      - [8, 4, 4]
      - [8, 3, 2]
      centre: true
      differences: true
      init: orthogonal
    augment: true
    augmentation: {kind: shift, pixels: 2}
    target_encoder: false
    batch_size: 8
    n_step: 3
    gamma: 0.97
    clip_rewards: false
    warmup_decisions: 20
    warmup_behaviour: random
    updates_per_decision: 1.0
    projection: 50
    hidden: 32
    layer_norm: true
    lr: 0.001
    alpha_start: 0.1
    alpha_lr: 0.001
    actor_every: 2
    critic_tau: 0.05
    encoder_tau: 0.05
  objectives: [contrastive]
  contrastive: {weight: 0.05, lr: 0.001, adam_eps: 1.0e-08, separate_encoder_lr: null,
    head: own, hidden: 32, dimensions: 16, init: identity, logit_scale: 0.1, momentum: 0.05,
    momentum_every: 2}
  evaluation: {episodes: 2, curve_every: 200, curve_episodes: 1, curve_limit: 50,
    held_out_decisions: 30}
