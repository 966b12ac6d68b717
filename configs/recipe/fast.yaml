# The same methods, sized and tuned for a CPU: the defaults of each Settings class, and these.
name: fast
presets:
  # SAC's gradients are far larger than Rainbow's, and it has more features.
  - when: {backbone: sac}
    contrastive: {weight: 1, hidden: 64}
    reward_prediction: &head {weight: 1, hidden: [32]}
    verification: *head
    inverse_dynamics: *head
    pixel_control: *head
    feature_control: *head
    depth: *head
    vae: {weight: 1}
    observation_prediction: {weight: 10}
    curiosity: {eta: 0.05}  # its rewards are not clipped
  - when: {backbone: rainbow}
    curiosity: {eta: 0.003}  # a normalised bonus never fades
  - when: {env: atari_*}
    ppo: {clip_rewards: true}
    a2c: {clip_rewards: true}
  - when: {backbone: [a2c, ppo]}
    curiosity: {batch_size: null}
  - when: {backbone: a2c}
    pixel_control: &rollouts {batch_size: 4, steps: 16}
    feature_control: *rollouts
  - when: {method: UNREAL}
    reward_prediction: {draw: skewed}
  - when: {method: [UNREAL, LossIsReward, ICM, Navigation, CPC]}
    evaluation: {held_out_decisions: 3000, held_out_batches: 100}
  - when: {method: Navigation, env: [dmc_*, doom_take_cover]}
    env: {extras: [depth]}
  - when: {env: doom_my_way_home}
    env: {size: 32}
  - when: {method: Navigation, env: doom_my_way_home}  # a loop spans far more steps than a gradient does
    a2c: {memory_span: 1000, replay: 6000}
    loop_closure: {weight: 1, threshold: 0.12}
  - when: {env: doom_my_way_home, backbone: a2c}  # otherwise it explores no more than random actions do
    curiosity: {frames: null, forward_trains_features: true}

  - when: {method: Fusion}
    sac: {encoder: {dense: 192, dense_norm: true}, projection: 64, n_step: 1, gamma: 0.98}
  - when: {method: Fusion, env: dmc_*}
    env: {size: 32, supersample: 2, frames: 2, shows_action: true}
    sac:
      encoder: {convs: [[16, 4, 2], [32, 3, 2]]}
      augmentation: {pixels: 1}
  # One update for every four simulator steps, whatever the benchmark's action repeat.
  - when: {method: Fusion, env: [dmc_finger_*, dmc_walker_*]}
    sac: {updates_per_decision: 0.5}
  - when: {method: Fusion, env: dmc_cartpole_*}
    sac: {updates_per_decision: 2}

  # Small frames blur thin things into smooth ones, whose motion a small world model learns far sooner.
  - when: {method: &model_based ["*Dreamer", Plan2Explore, WorldModels, SimPLe], env: [dmc_*, atari_*, car_*, doom_*]}
    env: {size: 32}
  - when: {method: *model_based, env: dmc_*}
    env: {supersample: 2, action_repeat: 4}
    dreamer: &control {continuation_head: null, reward_bins: 1, behaviour: {bins: 1}}  # rewards are dense and bounded
    plan2explore: {<<: *control, updates_per_decision: 0.3, settling: 0.25}
  - when: {method: [WorldModels, SimPLe], env: dmc_*}  # they learn from single steps, in which an action must show
    env: {supersample: 4, action_repeat: 8}
    world_models:
      vision: {updates: 1200, log_error_weight: 30}
      memory: {updates: 2000, ends: false}
      controller: {horizon: 30}
      redraw: 0.4
  - when: {method: *model_based, env: atari_*}
    env: {grey: false}
    dreamer: &atari
      rssm: {latents: 16, classes: 16}
      kl: {posterior: 0.2}
      batch_size: 24
      length: 20
      gamma: 0.97
      updates_per_decision: 0.55
      evaluate_with: sample  # the mode gets stuck against walls
    plan2explore:  # narrower, so that it still fits a checkpoint
      <<: *atari
      updates_per_decision: 0.35
      rssm: {latents: 16, classes: 8}
      behaviour: {actor: [128, 128], critic: [128, 128]}
      ensemble: {hidden: [64, 64]}
    reconstruction: {image_weight: 0.15}
    world_models: {memory: {clip_rewards: true, units: 192}}
    simple: {model: {reward_bins: 3, reward_limit: 1}, ppo: {clip_rewards: true}}
  # In one step a sprite moves by a fraction of such a pixel, and a small model never learns what its actions do.
  - when: {method: ["*Dreamer", Plan2Explore, SimPLe], env: atari_*}
    env: {action_repeat: 4}
  - when: {actions: continuous}
    simple: {ppo: {entropy: 0.02}}
    dreamer: &continuous
      behaviour: {squashed: true, entropy: 0, actor_lr: 1e-4}
      exploration: {start: 0.3, end: 0.3}
    plan2explore: *continuous
  # A latent model reads single frames, and remembers the rest.
  - when: {method: ["*Dreamer", Plan2Explore, WorldModels]}
    env: {frames: 1}
  - when: {env: doom_take_cover}
    world_models:
      vision: {updates: 4000, log_error_weight: 400}
      memory: {updates: 5000, units: 192, reward_bins: 0, end_weight: 4}
      controller: {rollouts: 32, horizon: 60, generations: 120, temperature: 1.15}
