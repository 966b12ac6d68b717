name: sac
method: ModelFree
backbone: sac
