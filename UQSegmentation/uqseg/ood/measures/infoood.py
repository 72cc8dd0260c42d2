"""InfoOOD: what it costs to swap a scan's bottleneck for noise drawn from the reference (Schott 2025, eq. 1-3).

Z = l R + (1 - l) noise, with l = sigmoid(alpha) for each feature. Adam lowers the cross-entropy against the model's own
prediction plus beta times the mean KL divergence of Z from the reference's Gaussians. The last loss is the score.
"""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np
import torch
from torch.nn import functional

from uqseg.model.adam import Adam
from uqseg.model.model import Fold
from uqseg.ood.bottleneck import central_patches, describe_bottleneck, pooled
from uqseg.ood.measure import Arrays, Measure

STEPS, BETA = 30, 1000.0
_RATE, _FIRST_ALPHA, _SEED = 0.5, 5.0, 0


def _describe(fold: Fold, image: torch.Tensor) -> Arrays:
    return describe_bottleneck(fold, image) | {"patches": central_patches(image, fold.model.plans.patch).numpy()}


def _fit(scans: Sequence[Arrays], weights: np.ndarray) -> Arrays:
    features, shares = pooled(scans, weights)
    mean = np.average(features, 0, shares)
    deviation = np.sqrt(np.average((features - mean) ** 2, 0, shares))
    # With few scans a feature can be almost constant by chance, and would then decide the score alone.
    return {"mean": mean, "deviation": np.maximum(deviation, 0.1 * deviation.mean() + 1e-6)}


def losses(fold: Fold, state: Arrays, scan: Arrays, *, beta: float = BETA) -> np.ndarray:
    """The loss before the first step and after each, averaged over the patches."""
    return np.mean([_optimise(fold, state, torch.from_numpy(patch), beta) for patch in scan["patches"]], 0)


def _optimise(fold: Fold, state: Arrays, patch: torch.Tensor, beta: float) -> list[float]:
    network, regions = fold.network, fold.model.dataset.has_regions
    with torch.no_grad():
        *skips, features = network.encode(fold.network.as_input(patch[None]))
        logits = network.head(network.decode([*skips, features]))
        target = (logits > 0).float() if regions else logits.argmax(1)
    model_loss = functional.binary_cross_entropy_with_logits if regions else functional.cross_entropy
    mean, deviation = (features.new_tensor(state[key]).view(features.shape) for key in ("mean", "deviation"))
    squared_distance = ((features - mean) / deviation).square()
    alpha = torch.full_like(features, _FIRST_ALPHA, requires_grad=True)
    optimiser, generator, history = Adam([alpha], rate=_RATE), torch.Generator().manual_seed(_SEED), []
    for step in range(STEPS + 1):
        with torch.set_grad_enabled(step < STEPS):
            noise = mean + deviation * torch.randn(features.shape, generator=generator).to(features)
            kept = alpha.sigmoid()
            logits = network.head(network.decode([*skips, kept * features + (1 - kept) * noise]))
            divergence = functional.softplus(alpha) + ((1 - kept) ** 2 + kept**2 * squared_distance - 1) / 2
            loss = model_loss(logits, target) + beta * divergence.mean()
        history.append(loss.item())
        if step < STEPS:
            optimiser.descend(loss)
    return history


def _score(fold: Fold, state: Arrays, scan: Arrays) -> float:
    return float(losses(fold, state, scan)[-1])


MEASURE = Measure(title="InfoOOD", describe=_describe, fit=_fit, score=_score)
