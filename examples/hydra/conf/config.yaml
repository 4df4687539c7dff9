defaults:
  - optimizer: adamw
  - _self_

seed: 0
epochs: 100
batch_size: 32
model:
  width: 256
  dropout: 0.0
