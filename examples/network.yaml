# Your own training function. `alpha` declares its off value, so it gets an arm and a verdict.
objective: network.py:train
params:
  hidden: [[64], [64, 32]]
  epochs: 60
  lr: {min: 1e-3, max: 1e-1, log: true}
  alpha: {min: 1e-3, max: 1, log: true, off: 0}
search:
  trials: 24
  metric: loss
  first: [{hidden: [64], lr: 0.01, alpha: 0.1}]
  prune: true
  trial_timeout: 2m
