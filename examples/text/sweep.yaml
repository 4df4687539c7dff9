# QUESTIONS=/path/to/trec.csv regsweep run examples/text/sweep.yaml
name: text
data:
  source: project.py:load
  collate: project.py:collate
  task: classification
  classes: [ABBR, DESC, ENTY, HUM, LOC, NUM]
  split: {validation: 0.1}
model: project.py:build
params:
  size: 8
  batch_size: 32
  max_epochs: 5
  schedule: cosine
  lr: {min: 2e-3, max: 2e-2, log: true}
  dropout: {min: 0, max: 0.5}   # It sets the rate of the module's own nn.Dropout.
  label_smoothing: {min: 0, max: 0.2}
search: {trials: 8}
compare: {seeds: 5}
