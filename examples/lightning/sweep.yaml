# pip install -r examples/lightning/requirements.txt
# regsweep run examples/lightning/sweep.yaml
name: lightning
command: python main.py fit {args} --seed_everything {seed}
params:
  model.lr: {min: 3e-3, max: 1e-1, log: true}
  model.dropout: auto
  patience: auto   # It is read off the curves, so the script needs no early stopping.
search: {metric: val/loss}
compare: {metric: test/loss}
budget: {trainings: 20}
