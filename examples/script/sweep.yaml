name: script
command: python train.py {args} --seed {seed}
predictions: predictions.npz
params:
  lr: {min: 1e-3, max: 3e-2, log: true}
  weight_decay: auto
  dropout: auto
  patience: auto         # read off the curves
  ensemble_size: auto    # averaged from the predictions of several seeds
search: {metric: val_loss}
budget: {trainings: 100}
