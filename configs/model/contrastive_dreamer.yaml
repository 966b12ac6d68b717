name: contrastive_dreamer
method: ContrastiveDreamer
