"""A model that outlines organs."""

from __future__ import annotations

from dataclasses import replace

import numpy as np

from uqseg.errors import InputError
from uqseg.imaging.scan import Scan, assemble_scan
from uqseg.imaging.segmentation import Layer, Segmentation
from uqseg.imaging.volume import Volume
from uqseg.lesions.sites import OrganMap, organs_in
from uqseg.model.cascade import network_input
from uqseg.model.device import choose_device, on_device
from uqseg.model.load import ModelSource, as_model
from uqseg.model.predict import predict
from uqseg.options import Options
from uqseg.progress import Progress


class OrganModel:
    """It runs once, with its first fold and no mirror image, since that is enough to name a place."""

    def __init__(self, source: ModelSource, options: Options) -> None:
        self.model = model = as_model(source, first_fold_only=True)
        # Which labels are lesions matters to no one here, and need not be asked.
        for stage in model.stages:
            stage.settings = replace(stage.settings, lesion_labels=tuple(stage.dataset.label_names)[:1])
        self._options, self._device = Options(mirror=False), choose_device(options.device)
        model.require_answers()

    @property
    def identity(self) -> list:
        return [self.model.sha256, self.model.orientation]

    def __call__(self, scan: Scan, progress: Progress) -> OrganMap | None:
        model, images = self.model, scan.images
        roles = model.roles if "other" not in model.roles else scan.roles
        if absent := [role.upper() for role in model.roles if role != "other" and role not in images]:
            raise InputError(f"The organ model takes a {absent[0]}, and none was given; add it, or leave out --organs.")
        if len(roles) != len(model.roles):
            raise InputError("The organ model takes other images than this scan has; give a map of the organs.")
        own = assemble_scan([images[role] for role in roles], roles) if "other" not in model.roles else scan

        def work() -> np.ndarray:
            def report(step: str, done: float) -> None:
                progress("Finding the organs", done)

            return predict(model, network_input(own, model, self._options, report), self._options, report).labels

        labels = Volume(on_device(model, self._device, work)[0], own.grid)
        return organs_in(Segmentation((Layer(labels, model.dataset.label_names),)), scan.grid)
