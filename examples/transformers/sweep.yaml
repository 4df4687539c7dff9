# pip install -r examples/transformers/requirements.txt
# QUESTIONS=/path/to/trec.csv regsweep run examples/transformers/sweep.yaml
name: transformers
command: python train.py {args} --seed {seed}
params:
  learning_rate: {min: 1e-4, max: 4e-4, log: true}
  dropout: {min: 0.05, max: 0.3, off: 0}
  num_train_epochs: 1
  max_train_samples: 480   # Leave this out on a GPU.
search: {metric: eval_loss}
compare: {metric: test_loss}
budget: {trainings: 12}
