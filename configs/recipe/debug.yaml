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
      contrastive: {hidden: 32, dimensions: 16}
      evaluation: {episodes: 2, curve_every: 200, curve_episodes: 1, curve_limit: 50, held_out_decisions: 30}
      log_every: 100
      video_decisions: 30
    - when: {env: [dmc_*, atari_*]}
      env: {size: 32}
    - when: {env: atari_*}
      env: {max_episode_frames: 1000}
