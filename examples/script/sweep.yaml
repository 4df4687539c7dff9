name: script
command: python train.py --lr {lr} --dropout {dropout} --epochs {epochs} --seed {seed}
params:
  lr: {min: 1e-3, max: 3e-2, log: true}
  dropout: {min: 0.1, max: 0.6, off: 0}
  epochs: 30
search: {trials: 6, metric: val_loss, direction: min}
compare: {metric: test_loss, seeds: 5}
