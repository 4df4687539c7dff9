# A CNN with augmentation on 5,000 MNIST images, scored on the folder's own 10,000 test images.
#   regsweep run examples/mnist-cnn.yaml --set data.source=/path/to/mnist
name: mnist-cnn
data:
  source: mnist
  train_rows: 5000
  split: {validation: 0.03}
model: cnn
params:
  depth: 3
  channels: 16
  batch_norm: true
  max_epochs: 15
  schedule: cosine
  lr: {min: 2e-3, max: 2e-2, log: true}
  translate: {min: 0, max: 3}
  rotate: {min: 0, max: 20}
  scale: {min: 0, max: 0.2}
  dropout: {min: 0, max: 0.2}
search: {trials: 12}
compare: false
