# Needs `pip install wandb`. Any other Lightning logger works the same way: logger._target_=its.Class
_target_: pytorch_lightning.loggers.WandbLogger
project: efficient-rl-zoo
