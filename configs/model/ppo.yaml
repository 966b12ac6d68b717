name: ppo
method: ModelFree
backbone: ppo
