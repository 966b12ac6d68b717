name: a2c
method: ModelFree
backbone: a2c
