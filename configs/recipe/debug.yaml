# @package _global_
# Every phase of a method in a few seconds. It learns nothing worth keeping.
steps: 400
recipe:
  name: debug
  presets:
    - when: {}
      sac: &small
        encoder: {convs: [[8, 4, 4], [8, 3, 2]]}
        batch_size: 8
        n_step: 3
        hidden: 32
        warmup_decisions: 20
      rainbow: *small
      ppo: &ppo {encoder: {convs: [[8, 4, 4], [8, 3, 2]]}, hidden: 32, envs: 2, rollout: 8, batch_size: 8, epochs: 2}
      a2c: {encoder: {convs: [[8, 4, 4], [8, 3, 2]], dense: 16}, lstm: [16], envs: 2, rollout: 8, warmup: 8}
      loss_is_reward: {mode: both, share: 0.3, held_out_every: null, epochs: 1, batch_size: 8}
      dreamer: &dreamer
        encoder: &encoder {patch: 4, convs: [[8, 1, 1], [8, 2, 2]]}
        rssm: {recurrent: 16, hidden: 16, latents: 4}
        reward_head: [16]
        behaviour: {actor: [16], critic: [16], horizon: 3}
        batch_size: 4
        length: 6
        warmup_decisions: 20
        updates_per_decision: 0.25
      plan2explore: {<<: *dreamer, ensemble: {hidden: [16]}, few_shot: 0.25}
      reconstruction: {decoder: &decoder {deconvs: [[8, 2, 2], [8, 1, 1]]}}
      world_models:
        rounds: 2
        vision: {encoder: *encoder, decoder: *decoder, latents: 4, batch_size: 8, updates: 5}
        memory: {units: 16, batch_size: 4, length: 6, updates: 5}
        controller: {population: 6, rollouts: 2, generations: 5, horizon: 5, context: 2}
      simple:
        rounds: 2
        last_collection: true
        model: {channels: [8, 8], bits: {convs: [[8, 2, 2]], units: 8}, batch_size: 2, targets: 2, updates: 5, multiples: []}
        ppo: {<<: *ppo, rollout: 4, iterations: 5, real_iterations: 2}
      contrastive: {hidden: 32, dimensions: 16}
      evaluation: {episodes: 2, curve_every: 200, curve_episodes: 1, curve_limit: 50, held_out_decisions: 30}
      log_every: 100
      video_decisions: 30
    - when: {env: [dmc_*, atari_*, car_*, doom_*]}
      env: {size: 32}
    - when: {env: atari_*}
      env: {max_episode_frames: 1000}
    - when: {env: car_racing}
      env: {action_repeat: 20}
    - when: {method: Navigation, env: [dmc_*, doom_take_cover]}
      env: {extras: [depth]}
    - when: {env: doom_my_way_home}
      env: {action_repeat: 20}
