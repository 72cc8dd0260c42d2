"""The learnt prior: a small network that reads the image and the prompts, on a coarse grid."""
