name: curl
method: CURL
backbone: auto  # sac for continuous actions, rainbow for discrete ones
