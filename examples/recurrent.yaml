# Loss against the cost of prediction. The LSTM has no activation module, so `layers` names it.
data: {source: digits, shape: [8, 8]}
model: recurrent.py:build
layers: [lstm]
params:
  units: {min: 8, max: 64, step: 8}
  max_epochs: 20
  lr: {min: 3e-3, max: 5e-2, log: true}
  dropout: {min: 0, max: 0.5}
search:
  sampler: nsga2
  trials: 32
  metric: [loss, prediction_cost]
  within: {prediction_cost: 50000}
compare: false
