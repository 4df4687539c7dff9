# Accuracy under the fast gradient sign attack with ε = 0.25, with and without training against it.
#   regsweep run benchmarks/studies/adversarial.yaml --set data.source=DATA/mnist
data: {source: mnist, split: {validation: 0.05}}
params:
  width: 400
  batch_size: 200
  max_epochs: 20
  schedule: cosine
  precision: bfloat16
  lr: [0.001, 0.003]
  adversarial: [0.25]
search: {sampler: grid, metric: attacked_accuracy}
compare: {seeds: 3}
