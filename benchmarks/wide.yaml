# Nearly all of the time is in large matrix products, where stacking gains nothing.
data: digits
params:
  width: 1024
  depth: 2
  batch_size: 256
  max_epochs: 60
  patience: 60
  ensemble_size: 1
  lr: 1e-3
  weight_decay: [0, 0.01, 0.1, 1]
  dropout: [0.1, 0.2, 0.3, 0.5]
search: {sampler: grid}
compare: false
