"""Opening, deciding and saving from Python."""

import uqseg
from benchmarks.inputs import spotted
from benchmarks.timing import say, timed
from toys import threshold_model


def run(scratch):
    model = threshold_model(scratch / "model", folds=(0,), patch=(48, 48, 48))
    for shape, count in (((48, 96, 96), 20), ((320, 200, 200), 1000)):
        ct, pet = spotted(shape, count)
        uqseg.segment(model, ct=ct, pet=pet, fast=True, out=scratch / str(count))
        opening, review = timed(uqseg.open_review, scratch / str(count))
        deciding = [timed(decide, review, number)[0] for number in range(1, 11)]
        saving, _ = timed(review.save)
        say(
            f"{count} lesions, {shape}",
            f"open {opening:.2f} s; reject {sorted(deciding)[5]:.3f} s; save {saving:.2f} s",
        )


def decide(review, number):
    review.reject(number)
    return review.totals
