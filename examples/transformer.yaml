# Your own module. `units` and `heads` go to `build`; the other keys are regsweep's.
data: {source: digits, shape: [8, 8], train_rows: 300}
model: transformer.py:build
params:
  units: 16
  heads: 2
  max_epochs: 40
  lr: {min: 3e-3, max: 3e-2, log: true}
  dropout: {min: 0, max: 0.5}
  ensemble_size: [1, 3]
search: {trials: 8}
compare: {seeds: 5}
