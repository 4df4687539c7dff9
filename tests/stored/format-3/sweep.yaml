name: finished
data: {source: customers.csv, target: churn, positive: "Yes"}
params:
  width: 8
  embedding: periodic
  max_epochs: 10
  lr: {min: 1e-3, max: 1e-1, log: true}
  weight_decay: {min: 1e-3, max: 3, log: true, or: 0}
  ensemble_size: [1, 2]
search: {trials: 8}
compare: {seeds: 3}
resources: {pack_size: 4}
keep: blend
