# The same methods, sized and tuned for a CPU: the defaults of each Settings class, and these.
name: fast
presets:
  # SAC's gradients are far larger than Rainbow's, and it has more features.
  - when: {backbone: sac}
    contrastive: {weight: 1, hidden: 64}
  - when: {backbone: ppo, env: atari_*}
    ppo: {clip_rewards: true}

  # A latent world model reads single frames, and remembers the rest.
  - when: {model: [dreamer, plan2explore, world_models]}
    env: {frames: 1}
  - when: {model: [dreamer, plan2explore, world_models], env: atari_*}
    env: {grey: false}
  - when: {model: [dreamer, plan2explore], env: dmc_*}
    env: {action_repeat: 4}
    dreamer: &control {continuation_head: null}
    plan2explore: *control
  - when: {env: atari_*}
    dreamer: &atari
      rssm: {latents: 16, classes: 16}
      updates_per_decision: 0.12
    plan2explore: *atari
    world_models: {memory: {clip_rewards: true}}
    simple: {model: {reward_bins: 3, reward_limit: 1}, ppo: {clip_rewards: true}}
  - when: {env: dmc_*}
    world_models: {memory: {ends: false}}
