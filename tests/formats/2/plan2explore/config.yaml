format: 2
extended_from: []
settings:
  model: {name: plan2explore, method: Plan2Explore, backbone: plan2explore}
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
  plan2explore:
    encoder:
      convs:
      - [8, 1, 1]
      - [8, 2, 2]
      centre: true
      differences: false
      init: orthogonal
      patch: 4
      standardise: true
    rssm: {recurrent: 16, hidden: 16, latents: 4, classes: 0}
    style: {layer_norm: true, activation: relu}
    kl: {prior: 1.0, posterior: 0.5, free_nats: 1.0, floor_each_step: true}
    reward_head: [16]
    reward_bins: 47
    reward_weight: 5.0
    squash_rewards: false
    continuation_head: [64]
    continuation_weight: 1.0
    gamma: 0.99
    lr: 0.001
    adam_eps: 1.0e-08
    max_grad_norm: 100.0
    behaviour:
      actor: [16]
      critic: [16]
      bins: 47
      squashed: false
      gradient: auto
      horizon: 3
      mix: 0.95
      arrival_reward: false
      normalise_returns: true
      entropy: 0.001
      target_rate: 1.0
      actor_lr: 0.0003
      critic_lr: 0.0003
    start_every: 4
    exploration: {start: 0.0, end: 0.0, updates: 1, evaluation_epsilon: 0.001}
    evaluate_with: mode
    batch_size: 4
    length: 6
    cross_episodes: true
    warmup_decisions: 20
    updates_per_decision: 0.25
    collect_every: 1
    ensemble:
      members: 5
      hidden: [16]
      target: latent
      measure: deviation
      scale: 10.0
      passes_gradient: true
    explorer: disagreement
    few_shot: 0.25
  objectives: [reconstruction]
  reconstruction:
    weight: 1.0
    lr: 0.001
    adam_eps: 1.0e-08
    separate_encoder_lr: null
    decoder:
      deconvs:
      - [8, 2, 2]
      - [8, 1, 1]
      grid_relu: true
      sigmoid: false
      vector_hidden: 128
    image_weight: 0.03
    shapes_state: true
  evaluation: {episodes: 2, curve_every: 200, curve_episodes: 1, curve_limit: 50,
    held_out_decisions: 30}
