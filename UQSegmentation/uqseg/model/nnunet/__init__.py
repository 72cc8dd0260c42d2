"""nnU-Net v2: its folders, plans, checkpoints and U-Nets."""
