format: 2
extended_from: []
settings:
  model: {name: world_models, method: WorldModels, backbone: world_models}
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
  world_models:
    vision:
      encoder:
        convs:
        - [8, 1, 1]
        - [8, 2, 2]
        centre: true
        differences: false
        init: orthogonal
        patch: 4
        standardise: true
      decoder:
        deconvs:
        - [8, 2, 2]
        - [8, 1, 1]
        grid_relu: true
        sigmoid: false
        vector_hidden: 128
      latents: 4
      free_nats: 0.5
      log_error_weight: 200.0
      updates: 5
      batch_size: 8
      lr: 0.001
    memory: {units: 16, components: 3, carry: true, reward_bins: 31, ends: true, end_weight: 1.0,
      updates: 5, batch_size: 4, length: 6, draw: sequence, lr: 0.002, clip_rewards: false}
    controller: {population: 6, sigma: 0.1, diagonal: true, trains_in: dream, reads_cell: false,
      bias: true, rollouts: 2, trial_share: 0.9, generations: 5, temperature: 1.0,
      horizon: 5, context: 2, draw: sequence, ending: expected}
    rounds: 2
    redraw: 0.2
    epsilon: 0.2
  objectives: []
  evaluation: {episodes: 2, curve_every: 200, curve_episodes: 1, curve_limit: 50,
    held_out_decisions: 30}
