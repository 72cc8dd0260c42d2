"""Divergence from a uniform guess: the mean of p ln(p C) over a lesion, for C classes (Schott 2025, eq. 19).

It is divided by its largest value, ln C, so that one colour scale serves every model. Higher is more certain.
"""

import numpy as np
from scipy.special import xlogy

from uqseg.uncertainty.method import Evidence, Method


def _divergence(evidence: Evidence) -> np.ndarray:
    probability, classes = evidence.lesion_probabilities, evidence.classes.count
    return evidence.lesions.mean(xlogy(probability, probability * classes)) / np.log(classes)


METHOD = Method(title="KL divergence", scale=(0.9, 0.0), lesion_scores=_divergence, normalised=True)
