name: loss_is_reward
method: LossIsReward
