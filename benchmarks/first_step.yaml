# One trial of one step, so that its result comes as soon as training begins.
data: digits
params: {batch_size: 2048, max_epochs: 1}
compare: false
