# pip install -r examples/finetune/requirements.txt
# QUESTIONS=/path/to/trec.csv regsweep run examples/finetune/sweep.yaml
name: finetune
data:
  source: project.py:load
  collate: project.py:collate
  task: classification
  classes: [ABBR, DESC, ENTY, HUM, LOC, NUM]
  split: {validation: 0.05}
model: project.py:build
params:
  batch_size: 32
  max_epochs: 2
  eval_every: 54
  lr: 1e-3
  schedule: cosine
  warmup: 0.1
  gradient_clip: 1
  layer_lr_decay: 0.8
  mixout: [0, 0.5]
search: {sampler: grid}
compare: {seeds: 3}
