# regsweep run examples/tagger/sweep.yaml
# regsweep export tagger exported --format torch
name: tagger
data:
  source: project.py:load
  collate: project.py:collate
  task: other
  classes: [other, name, place]
model: project.py:build
loss: project.py:loss
metrics: project.py:metrics
params:
  size: 32
  batch_size: 16
  max_epochs: 30
  lr: {min: 3e-3, max: 3e-2, log: true}
  weight_decay: auto
  dropout: auto
  patience: auto
  ensemble_size: [1, 3]
search: {trials: 4}
compare: {seeds: 6}
