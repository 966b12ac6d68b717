# The published networks and settings; each method's page in docs/ lists the departures.
# A preset applies `when` all its patterns match. Later ones win, and the command line wins over all.
# One that sets `env` or `model` may ask only for model, method and env: the backbone and the actions follow from those.
name: paper
presets:
  # SAC: arXiv:2004.04136, table 3, and the authors' code where the two differ.
  - when: {env: dmc_*}
    env: {size: 100, small_shadows: false}
  - when: {backbone: sac}
    sac:
      encoder:
        convs: [[32, 3, 2], [32, 3, 1], [32, 3, 1], [32, 3, 1]]
        centre: false
        differences: false
        init: delta_orthogonal
      augment: true
      augmentation: {kind: crop, pixels: 8}  # 100 to 84
      target_encoder: true
      batch_size: 512
      n_step: 1
      gamma: 0.99
      warmup_decisions: 1000
      updates_per_decision: 1
      projection: 50
      hidden: 1024
      layer_norm: false
      lr: 1e-3
      alpha_start: 0.1
      alpha_lr: 1e-4
      actor_every: 2
      critic_tau: 0.01
      encoder_tau: 0.05
    observation_prediction: {weight: 10}
    contrastive:
      weight: 1
      head: critic
      init: uniform
      logit_scale: 1
      momentum: 0.05
      momentum_every: 2
      lr: 1e-3
      separate_encoder_lr: 2e-3  # the authors' code steps the encoder twice on this loss
  - when: {backbone: sac, env: dmc_cheetah_run}
    sac: {lr: 2e-4}
    contrastive: {lr: 2e-4, separate_encoder_lr: 4e-4}
  # The paper's control, Pixel SAC, sees plain 84x84 frames.
  - when: {model: sac, env: dmc_*}
    env: {size: 84}
  - when: {model: sac}
    sac: {augment: false, augmentation: {kind: shift, pixels: 4}}

  # Data-efficient Rainbow: arXiv:1906.05243, as in CURL's Atari code.
  - when: {env: atari_*}
    env: {size: 84}
  - when: {backbone: rainbow}
    rainbow:
      encoder: {convs: [[32, 5, 5], [64, 5, 5]], centre: false, differences: false, init: uniform}
      augment: false  # only the contrastive loss sees random views
      augmentation: {kind: crop_shift, pixels: 4}
      target_encoder: true
      batch_size: 32
      n_step: 20
      gamma: 0.99
      warmup_decisions: 1600
      warmup_behaviour: explore
      updates_per_decision: 1
      hidden: 256
      layer_norm: false
      noise: 0.1
      lr: 1e-4
      adam_eps: 1.5e-4
      target_every: 2000
      target_tau: 1
    contrastive:
      weight: 1
      head: own
      hidden: 256
      dimensions: 128
      init: uniform
      logit_scale: 0.1
      momentum: 0.001
      momentum_every: 1
      lr: 1e-4
      adam_eps: 1.5e-4
  - when: {env: [atari_pong, atari_boxing, atari_private_eye, atari_freeway]}
    contrastive: {weight: 0.01}

  # PPO on Atari: arXiv:1707.06347, table 5, without the annealing.
  - when: {backbone: ppo}
    ppo:
      encoder: {convs: [[32, 8, 4], [64, 4, 2], [64, 3, 1]], centre: false, differences: false}
      hidden: 512
      layer_norm: false
      envs: 8
      rollout: 128
      epochs: 3
      batch_size: 256
      gamma: 0.99
      clip: 0.1
      lr: 2.5e-4
      normalise_values: false
      evaluation_temperature: 1
  - when: {backbone: ppo, env: atari_*}
    ppo: {clip_rewards: true}

  # A3C's feed-forward agent (arXiv:1602.01783), with the optimiser settings of openai/baselines' A2C. Losses are means
  # over a rollout, so one that a paper adds once to a sum over T steps has the weight 1 / T.
  - when: {method: &a3c [UNREAL, LossIsReward, ICM, Navigation, CPC]}
    model: {backbone: a2c}
  - when: {method: *a3c, env: &pixels [dmc_*, atari_*, car_*, doom_*]}
    env: {size: 84, frames: 4}
  - when: {model: a2c, env: *pixels}
    env: {size: 84, frames: 4}
  - when: {backbone: a2c}
    a2c:
      encoder: {convs: [[16, 8, 4], [32, 4, 2]], centre: false, differences: false, init: uniform, dense: 256, dense_norm: false}
      lstm: []
      envs: 16
      rollout: 5
      gamma: 0.99
      mix: 1
      value_weight: 0.25
      normalise_values: false
      entropy: 0.01
      optimizer: rmsprop
      lr: 7e-4
      eps: 1e-5
      max_grad_norm: 0.5
      replay: 500
  - when: {env: atari_*}
    a2c: {clip_rewards: true}

  # Loss is its own Reward: arXiv:1612.07307. It gives no sizes, rates or weights, so those are ours.
  - when: {method: LossIsReward}
    # The same layers, better conditioned. On plain frames, where little moves, the tasks stay at chance.
    a2c: {encoder: {centre: true, differences: true, init: orthogonal}}
    loss_is_reward: {mode: pretrain, batch_size: 32, lr: 3e-4}
    reward_prediction: &linear {hidden: [], batch_size: 32, weight: 0.2, lr: 3e-4}
    verification: {<<: *linear, reach: 5}
    inverse_dynamics: *linear
    vae: &drawing
      batch_size: 32
      lr: 3e-4
      standardise: true
      canvas: {whole_stack: true, patch: 1, decoder: {deconvs: [[32, 4, 2], [16, 8, 4]], grid_relu: false}}
    bigan: {<<: *drawing, discriminator: {convs: [[16, 8, 4], [32, 4, 2]]}}

  # UNREAL: arXiv:1611.05397, with values from the ranges that it searched, as in miyosuda/unreal.
  - when: {method: [UNREAL, Navigation, CPC], env: *pixels}
    env: {frames: 1}
  - when: {method: [UNREAL, Navigation, CPC], env: atari_*}
    env: {grey: false}
  - when: {method: [UNREAL, Navigation, CPC]}
    a2c: {lstm: [256], reads_reward: true, envs: 32, rollout: 20, entropy: 0.001, replay: 2000}
  - when: {method: UNREAL}
    pixel_control:
      <<: &replayed {batch_size: 32, steps: 20}
      weight: 0.05
      hidden: []
      cell: 4
      border: 2
      decoder: {deconvs: [[32, 4, 2]]}
      normalise: false
      lr: 7e-4
    feature_control: {<<: *replayed, hidden: [], decoder: {deconvs: [[32, 3, 1]]}, lr: 7e-4}
    reward_prediction: {rows: 3, hidden: [128], style: {layer_norm: false}, draw: skewed, batch_size: 32, weight: 0.05, lr: 7e-4}
    value_replay: {<<: *replayed, weight: 1}
  - when: {method: UNREAL, env: atari_*}
    a2c: {entropy: 0.01}
    pixel_control: {weight: 0.001}

  # ICM: arXiv:1705.05363, as in pathak22/noreward-rl.
  - when: {method: ICM, env: *pixels}
    env: {size: 42}
  - when: {method: ICM, env: doom_*}
    env: {grey: true}
  - when: {method: ICM}
    a2c:
      encoder: &icm
        convs: [[32, 3, 2], [32, 3, 2], [32, 3, 2], [32, 3, 2]]
        padded: true
        activation: elu
        centre: false
        differences: false
        init: uniform
        dense: 0
      lstm: [256]
      envs: 20
      rollout: 20
      optimizer: adam
      lr: 1e-4
      eps: 1e-8
      max_grad_norm: 2
    curiosity:
      encoder: *icm
      frames: null
      hidden: [256]
      style: {layer_norm: false}
      batch_size: null
      forward_trains_features: true
      eta: 0.01
      normalise: false
      lr: 1e-4

  # Nav A3C: arXiv:1611.03673.
  - when: {method: Navigation, env: [dmc_*, doom_take_cover]}
    env: {extras: [depth]}
  - when: {method: Navigation}
    a2c: {lstm: [64, 256], envs: 16, rollout: 50, lr: 5e-4}
    depth: {weight: 10, state_weight: 0.333, style: &plain {layer_norm: false}, lr: 5e-4}
    loop_closure: {weight: 1, batch_size: null, style: *plain, lr: 5e-4}

  # CPC: arXiv:1807.03748, section 3.4.
  - when: {method: CPC}
    a2c: {rollout: 100, lr: 4.8e-4}
    cpc: {horizons: 30, context_every: 10, weight: 0.1, lr: 4.8e-4}

  # Dreamer: arXiv:1912.01603, as in danijar/dreamer.
  - when: {method: ["*Dreamer", Plan2Explore]}
    dreamer: &dreamer
      encoder: &encoder {patch: 1, standardise: false, convs: [[32, 4, 2], [64, 4, 2], [128, 4, 2], [256, 4, 2]]}
      rssm: {recurrent: 200, hidden: 200, latents: 30, classes: 0}
      style: {layer_norm: false, activation: elu}
      kl: {prior: 1, posterior: 1, free_nats: 3, floor_each_step: false}
      reward_head: [400, 400]
      reward_bins: 1
      reward_weight: 1
      continuation_head: [400, 400, 400]
      continuation_weight: 10
      gamma: 0.99
      lr: 6e-4
      adam_eps: 1e-7
      max_grad_norm: 100
      behaviour:
        actor: [400, 400, 400, 400]
        critic: [400, 400, 400]
        bins: 1
        squashed: true
        gradient: dynamics
        horizon: 15
        mix: 0.95
        arrival_reward: true
        normalise_returns: false
        entropy: 0
        target_rate: 1
        actor_lr: 8e-5
        critic_lr: 8e-5
      start_every: 1
      exploration: {start: 0.3, end: 0.3}
      evaluate_with: mode
      batch_size: 50
      length: 50
      cross_episodes: false
      warmup_decisions: 2500
      updates_per_decision: 0.2
      collect_every: 500
    reconstruction:
      decoder: &decoder {deconvs: [[1024, 5, 2], [128, 5, 2], [64, 6, 2], [32, 6, 2]], grid_relu: false}
      weight: 1
      image_weight: 1
      lr: 6e-4
      adam_eps: 1e-7
    # Plan2Explore: arXiv:2005.05960, as in ramanans1/plan2explore.
    plan2explore:
      <<: *dreamer
      rssm: {recurrent: 400, hidden: 400, latents: 60, classes: 0}
      kl: {prior: 1, posterior: 1, free_nats: 3, floor_each_step: true}
      adam_eps: 1e-4
      ensemble: {members: 5, hidden: [1024, 1024], target: embedding, measure: variance, scale: 1e4, passes_gradient: false}
  - when: {method: Plan2Explore}
    reconstruction: {adam_eps: 1e-4}
  - when: {method: ["*Dreamer", Plan2Explore, WorldModels]}
    env: {frames: 1}
  - when: {method: ["*Dreamer", Plan2Explore, WorldModels, SimPLe], env: dmc_*}
    env: {size: 64}
  - when: {method: ["*Dreamer", Plan2Explore, WorldModels], env: atari_*}
    env: {size: 64, grey: false}
  - when: {method: ["*Dreamer", Plan2Explore], env: dmc_*}
    env: {action_repeat: 2}
    dreamer: &endless {continuation_head: null}
    plan2explore: *endless
  - when: {actions: discrete}
    dreamer: &discrete
      kl: {prior: 0.1, posterior: 0.1}
      squash_rewards: true
      behaviour: {horizon: 10}
      exploration: {start: 0.4, end: 0.1, updates: 150000}
    plan2explore: *discrete

  # World Models: arXiv:1803.10122, as in hardmaru/WorldModelsExperiments. First CarRacing's networks, in the
  # iterative form with a reward head, for the tasks that the paper did not play.
  - when: {method: WorldModels}
    world_models:
      rounds: 5
      vision:
        encoder: {<<: *encoder, centre: false}
        decoder: {<<: *decoder, sigmoid: true}
        latents: 32
        free_nats: 0.5
        log_error_weight: null
        batch_size: 100
        lr: 1e-4
        updates: 10000
      memory: {units: 256, components: 5, carry: false, batch_size: 100, length: 100, lr: 1e-3, updates: 4000}
      controller: {population: 64, rollouts: 16, sigma: 0.1, generations: 400, horizon: 100}
  - when: {env: atari_*}
    world_models: {memory: {clip_rewards: true}}
  - when: {method: WorldModels, env: [car_racing, doom_take_cover]}
    env: {action_repeat: 1}
    world_models: {rounds: 1, epsilon: 1, controller: {diagonal: false}}
    evaluation: {curve_episodes: 0}
  - when: {env: car_racing}
    world_models:
      vision: {updates: 1000000}
      memory: {reward_bins: 0, ends: false, draw: opening, length: 1000}
      controller: {trains_in: real, trial_share: 0.994}
  - when: {method: WorldModels, env: doom_take_cover}
    env: {scalar_action: true}
    world_models:
      vision: {latents: 64, updates: 200000}
      memory: {units: 512, reward_bins: 0, end_weight: 10, length: 500, updates: 16000}
      controller:
        reads_cell: true
        bias: false
        generations: 1800
        temperature: 1.15
        horizon: 2100
        context: 1
        draw: opening
        ending: threshold

  # SimPLe: arXiv:1903.00374, as in tensor2tensor's rlmb_base_stochastic_discrete.
  - when: {method: SimPLe}
    env: {frames: 4}
    simple:
      rounds: 15
      last_collection: true
      model:
        patch: 1
        background: false
        recurrent: 64
        channels: [96, 192, 384, 768, 768, 768, 768]
        action_embedding: 96
        bits: {bytes: 16, convs: [[128, 8, 4], [512, 8, 4]], units: 128, dropout: 0.1}
        dropout: 0.15
        middle_dropout: 0.5
        early_action: false
        reward_reads: means
        output: softmax
        clip: 0.03
        pixel_weight: 1
        batch_size: 4
        targets: 6
        optimizer: adafactor
        lr: 0.002
        warmup: 0.0444  # 2,000 of 45,000 updates
        updates: 15000
        multiples: [3, 3, 1, 1, 3, 1, 1, 1, 1, 3, 1, 1, 1, 1, 3]
      ppo:
        encoder: {convs: [[32, 5, 2], [32, 5, 2]], centre: false, differences: false}
        hidden: 128
        layer_norm: false
        envs: 16
        rollout: 50
        epochs: 3
        batch_size: 320
        gamma: 0.99
        clip: 0.1
        value_weight: 1
        normalise_values: false
        entropy: 0.01
        lr: 1e-4
        adam_betas: [0.85, 0.997]
        adam_eps: 1e-6
        evaluation_temperature: 0.5
        iterations: 1000
        multiples: [1, 2, 1, 1, 1, 1, 1, 2, 1, 1, 1, 2, 1, 1, 3]
        real_iterations: 2
  - when: {method: SimPLe, env: atari_*}
    env: {size: 80, height: 105, grey: false}
    simple: {model: {reward_bins: 3, reward_limit: 1, reward_by: mode}, ppo: {clip_rewards: true}}
