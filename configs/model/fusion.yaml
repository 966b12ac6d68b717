name: fusion
method: Fusion
backbone: auto  # sac for continuous actions, rainbow for discrete ones
