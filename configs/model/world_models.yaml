name: world_models
method: WorldModels
