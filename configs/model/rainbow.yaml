name: rainbow
method: ModelFree
backbone: rainbow
