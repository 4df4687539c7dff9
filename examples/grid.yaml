# A full grid on a regression. Its 108 trials share 9 trainings of 4 networks each.
name: diabetes-grid
data: {source: diabetes}
params:
  lr: 0.003
  weight_decay: [0, 0.3, 3]
  dropout: [0, 0.2, 0.5]
  patience: [3, 10, 30, off]
  ensemble_size: [1, 2, 4]
search: {sampler: grid, metric: rmse}
compare: false
