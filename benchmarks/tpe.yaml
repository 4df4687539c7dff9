# No trial can be read off another here, so all of the gain is from stacking.
data: digits
params:
  width: 64
  depth: 2
  batch_size: 32
  max_epochs: 100
  patience: 20
  ensemble_size: 1
  lr: {min: 1e-4, max: 3e-2, log: true}
  weight_decay: {min: 1e-4, max: 3, log: true}
  dropout: {min: 0, max: 0.7}
search: {trials: 384}
compare: false
