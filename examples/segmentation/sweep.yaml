# regsweep run examples/segmentation/sweep.yaml
# regsweep export segmentation exported --format torch
name: segmentation
data:
  source: project.py:load
  task: other
  classes: [background, disc, square]
model: project.py:build
loss: project.py:loss
metrics: project.py:metrics
params:
  filters: 8
  batch_size: 8
  max_epochs: 30
  lr: {min: 3e-3, max: 3e-2, log: true}
  dropout: {min: 0, max: 0.3}
  ensemble_size: [1, 3]
search: {trials: 4, metric: iou}
compare: {seeds: 6}
