name: script
command: python train.py --lr {lr} --dropout {dropout} --epochs {epochs} --seed {seed}
params:
  lr: {min: 1e-3, max: 3e-2, log: true}
  dropout: {min: 0.1, max: 0.6, off: 0}
  epochs: 30
search: {metric: val_loss}
compare: {metric: test_loss}
budget: {trainings: 24}
