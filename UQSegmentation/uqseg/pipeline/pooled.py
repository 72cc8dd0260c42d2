"""The findings of several maps, masks or models together."""

from __future__ import annotations

from collections.abc import Mapping

import numpy as np

from uqseg.errors import InputError
from uqseg.findings.result import Result
from uqseg.imaging.scan import Scan
from uqseg.imaging.values import ValueRange
from uqseg.imaging.volume import Volume
from uqseg.lesions.regions import Regions
from uqseg.model.classes import Classes
from uqseg.model.predict import Prediction
from uqseg.options import Options, check_choice
from uqseg.pipeline.describe import with_findings
from uqseg.progress import Progress
from uqseg.uncertainty.default_ranking import DEFAULTS
from uqseg.uncertainty.method import Evidence, View, get_method
from uqseg.uncertainty.methods import METHOD_NAMES


def pooled_methods(options: Options, *, members: int, mirrors: bool) -> list[str]:
    """Those that need nothing but the probabilities."""
    possible = {"ensemble": members > 1, "tta": mirrors}
    names = [name for name in METHOD_NAMES if get_method(name).free and possible.get(name, True)]
    for name in (options.method, *options.also):
        check_choice("method", name, METHOD_NAMES)
        if name not in names:
            raise InputError(f"The method {name} cannot be used on these outlines; choose from {', '.join(names)}.")
    return names


def with_pooled_findings(
    empty: Result,
    scan: Scan,
    prediction: Prediction,
    classes: Classes,
    label_names: Mapping[int, str],
    options: Options,
    progress: Progress,
    *,
    were_drawn: bool = False,
) -> Result:
    """The prediction lies on the scan's grid."""
    methods = pooled_methods(
        options, members=1 + (prediction.fold_std is not None), mirrors=prediction.mirror_std is not None
    )
    image = scan.pet or scan.channels[0]
    values = ValueRange.of(image.array)
    scaled = Volume(
        image.array / np.float32(values.level if image is scan.pet else (values.high - values.low) / 10 or 1),
        image.grid,
    )
    view = View(scan.grid, scaled, scan.examined, lambda array: array.astype(np.float32), is_the_networks=False)
    lesions = Regions.connected_within(classes.lesion_masks(prediction.labels), scan.grid)
    evidence = Evidence(
        classes,
        label_names,
        methods,
        options,
        DEFAULTS.ranking(methods),
        view,
        prediction,
        lesions,
        progress,
        lists_all=were_drawn,
    )
    return with_findings(empty, evidence, scan)
