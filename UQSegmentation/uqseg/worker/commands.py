"""What the worker can be asked. Each command is a call into the core, which is imported only when first needed."""

from __future__ import annotations

import contextlib
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

import uqseg
from uqseg.errors import InputError
from uqseg.imaging.grid import Grid
from uqseg.model.catalogue import CATALOGUE
from uqseg.model.nnunet.folder import find_model
from uqseg.model.settings import ModelSettings, save_settings
from uqseg.plain import from_plain
from uqseg.progress import Progress

if TYPE_CHECKING:
    import numpy as np

    from uqseg.model.model import Model
    from uqseg.walker.session import ActiveSession


class Commands:
    def __init__(self) -> None:
        self._loaded: tuple[Any, Model] | None = None
        self._speeds: dict[str, float] = {}
        self._session: ActiveSession | None = None

    def check_model(self, *, model: str, answers: dict[str, Any], progress: Progress) -> dict[str, Any]:
        if answers:
            save_settings(find_model(model), ModelSettings.from_json(answers))
        loaded = self._model(model, progress).with_folds(None)
        from uqseg.ood.reference import find_reference

        learnt_from = 0
        with contextlib.suppress(InputError):  # a run will say what is wrong with it
            learnt_from = reference.learnt_from if (reference := find_reference(loaded, None)) else 0
        learnt = f" Its ranking has learnt from {learnt_from} labelled or reviewed scans." if learnt_from else ""
        return {
            "description": loaded.describe() + learnt,
            "learnt_from": learnt_from,
            "channels": loaded.settings.channels,
            "channel_names": loaded.dataset.channel_names,
            "weights": list(loaded.sha256.values()),
            "has_reference": loaded.has_reference,
            "labels": loaded.dataset.label_names,
            "unclear": [
                name for name in ("channels", "lesion_labels", "orientation") if not getattr(loaded.settings, name)
            ],
        }

    def estimate(self, *, model: str, grids: dict[str, Grid], progress: Progress, **options: Any) -> dict[str, Any]:
        from uqseg.model.device import on_device
        from uqseg.pipeline.estimate import estimate_seconds, seconds_a_voxel
        from uqseg.pipeline.segmenter import Segmenter

        run = Segmenter(self._model(model, progress, options.get("folds")), uqseg.Options(**options))
        if (device := str(run.device.device)) not in self._speeds:
            self._speeds[device] = on_device(run.model, run.device, lambda: seconds_a_voxel(run.model))[0]
        seconds = estimate_seconds(run.model, run.options, grids, self._speeds[device])
        return {"device": run.device.reason, "seconds": seconds}

    def estimate_entry(self, *, name: str, grids: dict[str, Grid], device: str, progress: Progress) -> float | None:
        """For a catalogue model that is not here yet."""
        from uqseg.pipeline.estimate import rough_seconds

        progress("Estimating its time", 0)
        return rough_seconds(CATALOGUE[name], grids, device)

    def segment(self, *, model: str | list[str], progress: Progress, **arguments: Any) -> dict[str, Any]:
        return self._result(
            partial(uqseg.segment, self._models(model, progress, arguments.get("folds"))), progress, **arguments
        )

    def measure(self, *, progress: Progress, **arguments: Any) -> dict[str, Any]:
        return self._result(uqseg.measure, progress, **arguments)

    def batch(self, *, model: str | list[str] | None, progress: Progress, **arguments: Any) -> list[dict[str, Any]]:
        loaded = model and self._models(model, progress, arguments.get("folds"))
        return list(uqseg.batch(loaded, progress=progress, **arguments).cases)

    def commission(self, *, model: str, progress: Progress, **arguments: Any) -> str:
        loaded = self._model(model, progress, arguments.get("folds"))
        return uqseg.commission(loaded, save_default=True, progress=progress, **arguments).describe()

    def download(self, *, name: str, url: str, progress: Progress) -> None:
        from uqseg.model.download import download

        download(replace(CATALOGUE[name], url=url), progress)

    def open(self, *, folder: str, progress: Progress) -> dict[str, Any]:
        from uqseg.findings.transfer import to_message

        progress("Opening", 0)
        review = uqseg.open_review(folder)
        images = review.read_scan().images
        files = {role: [str(header.filename) for header in image.dicom_headers] for role, image in images.items()}
        return {"review": to_message(review, review.computed.maps, images), "dicom": files}

    def export(
        self,
        *,
        review: dict[str, Any],
        folder: str,
        home: str | None,
        dicom: dict[str, Any],
        files: dict[str, str],
        progress: Progress,
    ) -> dict[str, Any]:
        """`home` is the folder that it was opened from. `dicom` has the files of each scan that came from DICOM, and
        `files` the file of each other one."""
        from uqseg.findings.transfer import from_message, work_to_json
        from uqseg.reviewing.from_scene import export_review

        progress("Saving", 0)
        ours = from_message(review)
        saved = export_review(ours, Path(folder), Path(home) if home else None, dicom, files)
        is_outdated = saved.review.computed.provenance != ours.computed.provenance
        return {"dicom_note": saved.dicom_note, "is_outdated": is_outdated, **work_to_json(saved.review)}

    def walk(
        self, *, start: dict[str, Any] | None, loop: dict[str, Any], oblique: bool, progress: Progress
    ) -> dict[str, Any]:
        """`start` begins a new session; without it, the last one goes on."""
        from uqseg.walker.loop import SliceLoop
        from uqseg.walker.messages import Prior
        from uqseg.walker.remote import begin, next_round

        progress("Filling the volume", 0)
        if start is not None:
            self._session = begin(prior=from_plain(Prior, start.pop("prior")), **start)
        assert self._session is not None
        return next_round(self._session, SliceLoop.from_json(loop), oblique=oblique).to_message()

    def grow(self, *, progress: Progress, **surroundings: Any) -> np.ndarray:
        """The lesion at a click. It leaves a correction's session alone."""
        progress("Outlining the lesion", 0)
        from uqseg.reviewing.clicked import Surroundings

        return Surroundings(**surroundings).grow()

    def _result(
        self, run: Callable[..., Any], progress: Progress, dicom: dict[str, list[str]] | None = None, **arguments: Any
    ) -> dict[str, Any]:
        """`dicom` has the files of each scan that came from DICOM, for what their headers say."""
        from uqseg.findings.transfer import to_message

        for role, files in (dicom or {}).items():
            from uqseg.imaging.dicom.acquisition import read_acquisition  # pydicom is slow to load

            with contextlib.suppress(OSError, InputError):  # the checks will say that they had no header
                arguments[role] = replace(arguments[role], acquisition=read_acquisition(uqseg.Dicom(files), role))
        result = run(progress=progress, **arguments)
        return to_message(uqseg.Review(result), result.maps, {})

    def _models(self, where: str | list[str], progress: Progress, folds: Sequence[int | str] | None) -> Any:
        """Those of an ensemble are loaded for the one job."""
        return where if isinstance(where, list) else self._model(where, progress, folds)

    def _model(self, where: str, progress: Progress, folds: Sequence[int | str] | None = None) -> Model:
        """The model of the last job, unless it is another, its files have changed, or it lacks a fold."""
        with contextlib.suppress(InputError):  # a fold that was not chosen may be incomplete
            folds = None if set(map(str, folds or ())) <= set(find_model(where).checkpoints) else folds
        key = find_model(where, folds).stamp()
        if self._loaded is None or self._loaded[0] != key:
            progress("Loading the model", 0)
            self._loaded, self._speeds = None, {}  # so that two models are never in memory
            self._loaded = key, uqseg.load_model(where, folds=folds)
        return self._loaded[1]
