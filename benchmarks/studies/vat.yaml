# Virtual adversarial training with 100 labels. The other training images are unlabelled.
#   regsweep run benchmarks/studies/vat.yaml --set data.source=DATA/mnist
data: {source: mnist, labelled: 100, split: {validation: 0.02}}
params:
  width: 256
  batch_norm: true
  batch_size: 100
  max_epochs: 10000  # of one step each
  schedule: cosine
  precision: bfloat16
  lr: 0.003
  patience: 10
  eval_every: 1000
  vat: [1, 3]
  vat_radius: [3, 4, 5]
search: {sampler: grid, metric: accuracy}
compare: {seeds: 3}
