# Which of 26 methods help with only 200 training rows of digits? Each gets an arm and a verdict.
name: many-methods
data:
  source: digits
  shape: [8, 8]
  train_rows: 200
  split: {validation: 0.2, test: 0.65}
params:
  max_epochs: 60
  lr: {min: 2e-3, max: 2e-2, log: true}
  weight_decay: auto
  l2: auto
  l1: auto
  max_norm: auto
  dropout: auto
  input_dropout: auto
  gaussian_dropout: auto
  dropconnect: auto
  input_noise: auto
  hidden_noise: auto
  weight_noise: auto
  label_smoothing: auto
  mixup: auto
  translate: {min: 0, max: 1}
  rotate: auto
  cutout: auto
  activation_l1: auto
  k_sparse: auto
  batch_norm: auto
  adversarial: auto
  vat: auto
  double_backprop: auto
  tangent_prop: auto
  weight_averaging: auto
  patience: auto
  ensemble_size: [1, 4]
search: {trials: 24}
