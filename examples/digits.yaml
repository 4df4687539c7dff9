# The four headline regularizers on scikit-learn's digits, with few enough rows to overfit.
name: demo
# The other rows go to the test, which narrows the intervals.
data: {source: digits, train_rows: 400, split: {test: 0.55}}
params:
  max_epochs: 60
  schedule: cosine
  lr: {min: 1e-3, max: 3e-2, log: true}
  weight_decay: {min: 0.01, max: 10, log: true, or: 0}
  dropout: {min: 0, max: 0.6}
  patience: [3, 10, 30]
  ensemble_size: [1, 2, 4, 8]
search: {trials: 24}
