# The published networks and settings; docs/curl.md lists the departures.
# A preset applies `when` all its patterns match. Later ones win, and the command line wins over all.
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
