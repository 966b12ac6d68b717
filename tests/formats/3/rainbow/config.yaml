format: 3
extended_from: []
changed: {env.id: 'toys:Seek-v0'}
settings:
  model: {name: curl, method: CURL, backbone: rainbow}
  env:
    name: gym
    id: toys:Seek-v0
    render: false
    size: null
    frames: 3
    max_episode_steps: 27000
    extras: []
  recipe: debug
  seed: 0
  steps: 60
  replay_capacity: null
  rainbow:
    encoder:
      convs:
      - [8, 4, 4]
      - [8, 3, 2]
      centre: true
      differences: true
      init: orthogonal
      padded: false
      activation: relu
      dense: 0
      dense_norm: false
    augment: true
    augmentation: {kind: shift, pixels: 3}
    gamma: 0.97
    clip_rewards: true
    extrinsic_weight: 1.0
    batch_size: 8
    target_encoder: false
    n_step: 3
    warmup_decisions: 20
    warmup_behaviour: random
    updates_per_decision: 0.5
    hidden: 32
    layer_norm: true
    atoms: 51
    value_limit: 10.0
    noise: 0.1
    lr: 0.00025
    adam_eps: 0.00015
    max_grad_norm: 10.0
    target_every: 4
    target_tau: 0.05
    priority_exponent: 0.5
    importance_start: 0.4
    evaluation_epsilon: 0.001
  objectives: [contrastive]
  contrastive: {weight: 0.05, lr: 0.001, adam_eps: 1.0e-08, separate_encoder_lr: null,
    as_reward: none, as_reward_scale: 0.01, head: own, hidden: 32, dimensions: 16,
    init: identity, logit_scale: 0.1, momentum: 0.05, momentum_every: 2}
  evaluation: {episodes: 2, curve_every: 200, curve_episodes: 1, curve_limit: 50,
    held_out_decisions: 30, held_out_batches: 10}
