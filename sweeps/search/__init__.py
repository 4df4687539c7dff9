"""Which trials to run: arms, waves and Optuna's samplers."""
