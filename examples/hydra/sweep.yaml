# pip install -r examples/hydra/requirements.txt
# regsweep run examples/hydra/sweep.yaml
name: hydra
command: python train.py {overrides} seed={seed}
params:
  optimizer.lr: {min: 1e-3, max: 3e-2, log: true}
  optimizer.weight_decay: auto
  model.dropout: auto
search: {metric: Loss/val}
compare: {metric: Loss/test}
budget: {trainings: 24}
