import torch

# As in a worker, whose products take other routes than those of several threads.
torch.set_num_threads(1)
