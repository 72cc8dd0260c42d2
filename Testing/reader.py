"""A simulated reader, who knows the truth, starts with the doubtful lesions, and corrects only poor outlines."""

import numpy as np

import uqseg
from uqseg.calibration.lesson import verdicts_on
from uqseg.findings.lesion import Measurements
from uqseg.lesions.regions import Regions


def review_case(review, is_true, *, corrects_below=0.7, is_looked_at=lambda lesion: True):
    """What the model missed is added only if every lesion was looked at."""
    grid, lesions = review.computed.grid, review.lesions
    truth, found = Regions.connected(is_true, grid), Regions.listed(grid, [lesion.voxels for lesion in lesions])
    true_ids, seen = truth.to_volume().array, [is_looked_at(lesion) for lesion in lesions]
    verdicts = verdicts_on(found, truth, [Measurements(volume) for volume in truth.volumes_ml])
    for lesion, verdict, is_seen in zip(lesions, verdicts, seen, strict=True):
        if is_seen and verdict.is_false:
            review.reject(lesion.id)
        elif is_seen:
            if verdict.dice < corrects_below:
                review.redraw(lesion.id, is_true & np.isin(true_ids, true_ids[*lesion.voxels.T]))
            review.accept(lesion.id)
    if all(seen):
        for number in set(range(1, len(truth) + 1)) - set(found.values(true_ids).tolist()):
            review.add(true_ids == number)
    return review


def review_batch(batch, folder, labels, **habits):
    for case in batch.cases:
        is_true = uqseg.read_volume(labels / f"{case.name}.nii.gz").array > 0
        review_case(uqseg.open_review(folder / case.folder), is_true, **habits).save()
