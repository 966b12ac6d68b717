name: dreamer
method: Dreamer
