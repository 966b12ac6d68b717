# The same methods, sized and tuned for a CPU: the defaults of each Settings class, and these.
name: fast
presets:
  # SAC's gradients are far larger than Rainbow's, and it has more features.
  - when: {backbone: sac}
    contrastive: {weight: 1, hidden: 64}
