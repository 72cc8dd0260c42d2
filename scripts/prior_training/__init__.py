"""What `train_prior.py` trains on."""
