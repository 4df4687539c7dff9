# 192 trials of 720 networks, which are all read off 128 trainings.
data: digits
params:
  width: 64
  depth: 2
  batch_size: 32
  max_epochs: 100
  lr: 1e-3
  patience: [3, 10, 20]
  ensemble_size: [1, 2, 4, 8]
  weight_decay: [0, 0.01, 0.1, 1]
  dropout: [0, 0.1, 0.3, 0.5]
search: {sampler: grid}
compare: false
