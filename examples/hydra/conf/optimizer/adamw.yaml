_target_: torch.optim.AdamW
lr: 1e-3
weight_decay: 0.0
