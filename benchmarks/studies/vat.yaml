# Virtual adversarial training with 100 labels. The other training images are unlabelled.
#   regsweep run benchmarks/studies/vat.yaml --set data.source=DATA/mnist
data: {source: mnist, labelled: 100, split: {validation: 0.02}}
params:
  width: 256
  batch_norm: true
  output_batch_norm: true
  batch_size: 100
  max_epochs: 8000  # of one step each
  schedule: cosine
  precision: bfloat16
  lr: 0.002
  patience: 10
  eval_every: 800
  vat: [1, 3]
  vat_radius: [3, 3.5, 4]
search: {sampler: grid, metric: accuracy}
compare: {seeds: 3}
