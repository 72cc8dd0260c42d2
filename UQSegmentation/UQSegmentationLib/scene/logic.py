"""What the UQSegmentation module does, for its panel, the Python console and scripts alike."""

from __future__ import annotations

import dataclasses
import json
import os
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

from uqseg.errors import InputError
from uqseg.findings.kinds import MapName
from uqseg.model.catalogue import CATALOGUE
from uqseg.options import Options
from uqseg.progress import Progress, silent
from uqseg.worker.client import Worker
from uqseg.worker.exchange import encode
from UQSegmentationLib.scene import pet as pet_units
from UQSegmentationLib.scene.environment import shared_worker
from UQSegmentationLib.scene.frame import WORLD, Frame, in_scene, world_grid
from UQSegmentationLib.scene.placement import has_voxels
from UQSegmentationLib.scene.state import state_nodes
from UQSegmentationLib.scene.tasks import Task

if TYPE_CHECKING:  # these bring in scipy, which would slow Slicer's start
    from UQSegmentationLib.scene.review import SceneReview

Folder = str | os.PathLike[str]
_OUTDATED = "The case was computed again meanwhile, and your review was carried over; open it again to see that."
_reviews: dict[Any, SceneReview] = {}  # shared, so that the console and the panel never hold two states of one review


class SegmentationLogic:
    """`python` names another Python for the worker. Each `start...` returns a `Task` at once; its twin waits."""

    def __init__(self, python: str = "") -> None:
        self.python = python

    @property
    def worker(self) -> Worker:
        return shared_worker(self.python)

    def segment(self, model: Folder = "starter", *, progress: Progress = silent, **arguments: Any) -> SceneReview:
        """Segment volume nodes and show the result. The arguments are those of `startSegment`."""
        return self.startSegment(model, **arguments).wait(progress)

    def startSegment(
        self, model: Folder = "starter", *, ct: Any = None, pet: Any = None, images: Sequence[Any] = (), **options: Any
    ) -> Task[SceneReview]:
        """Further keywords are the fields of `uqseg.Options`, such as `method` and `keep_flagged`."""
        Options(**options)
        nodes = [node for node in (pet, ct, *images) if node is not None]
        if not nodes or not all(hasattr(node, "IsA") and node.IsA("vtkMRMLVolumeNode") for node in nodes):
            raise InputError("Give the scan as volume nodes: ct, pet, or images in the model's order.")
        if pet is not None:
            pet = pet_units.in_suv(pet, confirmed=options.get("pet_units") == "suv")
        frame, name = Frame.of_scan(nodes[0]), nodes[0].GetName()
        named = {role: node and frame.volume(node) for role, node in (("ct", ct), ("pet", pet))}
        dicom = {
            role: files for role, node in (("ct", ct), ("pet", pet)) if node and (files := pet_units.dicom_files(node))
        }
        job = self.worker.submit(
            "segment", model=str(model), dicom=dicom, **named, images=list(map(frame.volume, images)), **options
        )
        inputs = {"ct": ct, "pet": pet, **{f"image{n or ''}": node for n, node in enumerate(images)}}
        request = {"model": str(model), "options": json.loads(encode(options, Path())), "images": len(images)}
        return Task(job, lambda message: self._add(message, frame, name, inputs, request), [*nodes, pet, frame.parent])

    def startAnyway(self, review: SceneReview) -> Task[SceneReview]:
        """Run a withheld scan again, keeping its lesions."""
        node, request = review.node, review.request
        if "model" not in request:
            raise InputError("This result was opened from files; run its case again with --keep-flagged.")
        images = [node.GetNodeReference(f"image{n or ''}") for n in range(request["images"])]
        scans = {role: node.GetNodeReference(role) for role in ("ct", "pet")}
        return self.startSegment(
            request["model"], **scans, images=images, **request["options"] | {"keep_flagged": True}
        )

    def startModelCheck(self, model: Folder, **answers: Any) -> Task[dict[str, Any]]:
        """Load a model and describe it, after saving any answers: `channels`, `lesion_labels` or `orientation`."""
        return Task(self.worker.submit("check_model", model=str(model), answers=answers))

    def startEstimate(self, model: Folder, *, ct: Any = None, pet: Any = None, **options: Any) -> Task[dict[str, Any]]:
        """Which device would be used and why, and how many seconds these volumes would take."""
        grids = {role: world_grid(node) for role, node in (("ct", ct), ("pet", pet)) if has_voxels(node)}
        return Task(self.worker.submit("estimate", model=str(model), grids=grids, **options))

    def startDownload(self, name: str) -> Task[None]:
        return Task(self.worker.submit("download", entry=dataclasses.asdict(CATALOGUE[name])))

    def startCommission(self, model: Folder, scans: Folder | None, **arguments: Any) -> Task[str]:
        """Make the model's default reference from a folder of good scans, or else from the reviewed ones."""
        source = {"reviewed": True} if scans is None else {"scans": str(scans)}
        return Task(self.worker.submit("commission", model=str(model), **source, **arguments))

    def startLearning(self, model: Folder, batch: Folder | None = None, **arguments: Any) -> Task[str]:
        """Calibrate the model's ranking and intervals on the reviews of a batch, or else on all saved here."""
        reviews = True if batch is None else str(batch)
        return Task(self.worker.submit("commission", model=str(model), reviews=reviews, **arguments))

    def reviews(self) -> list[SceneReview]:
        """Those in the scene, oldest first, whether just made or loaded with it."""
        from UQSegmentationLib.scene.review import SceneReview
        from UQSegmentationLib.scene.review_state import KIND

        for node in [node for node in _reviews if not in_scene(node)]:
            _reviews.pop(node).close()
        for node in state_nodes(KIND):
            if node not in _reviews:
                _reviews[node] = SceneReview(node, lambda: self.worker)
        return list(_reviews.values())

    def show(self, review: SceneReview) -> None:
        """This review's lesions over its scan, and no other's."""
        for other in self.reviews():
            other.set_visible(other is review)
        review.show(MapName.OOD if review.result.withheld else None)

    def export(self, review: SceneReview, folder: Folder) -> str | None:
        """Write the files of `uqseg segment`, with the review. Returns any remark, such as why there is no SEG."""
        return self.startExport(review, folder).wait()

    def startExport(self, review: SceneReview, folder: Folder) -> Task[str | None]:
        """What others have saved there meanwhile comes back into the review."""
        from uqseg.findings.transfer import to_message, work_from_json

        if any(not lesion.outline for lesion in review.result.counted):
            raise InputError("The review's segmentation was deleted from the scene; run the model again.")
        nodes = {role: review.node.GetNodeReference(role) for role in ("ct", "pet")}
        sources = {role: node and pet_units.dicom_files(node) for role, node in nodes.items()}
        sources |= {role: files for role, files in review.request.get("dicom", {}).items() if files}
        storage = {role: node.GetStorageNode() for role, node in nodes.items() if node and node.GetStorageNode()}
        files = {role: each.GetFileName() for role, each in storage.items() if each.GetFileName()}
        target, home = str(Path(folder).expanduser().absolute()), review.request.get("folder")
        review.end_strokes()
        sent, message = review.events, to_message(review, review.maps(), review.images())
        job = self.worker.submit("export", review=message, folder=target, home=home, dicom=sources, files=files)

        def then(answer: dict[str, Any]) -> str | None:
            events, measured = work_from_json(answer)
            if in_scene(review.node):
                if not answer["is_outdated"]:
                    review.measured |= measured
                    review.join(events)
                if home in (None, target):
                    review.mark_saved(sent if answer["is_outdated"] else events)
            outdated = _OUTDATED if answer["is_outdated"] else None
            return " ".join(filter(None, [outdated, answer["dicom_note"]])) or None

        return Task(job, then)

    def batch(self, model: Folder, *, progress: Progress = silent, **arguments: Any) -> list[dict[str, Any]]:
        """Run a cohort, as `uqseg.batch` does, and return its cases in the order in which they need review."""
        return Task(self.worker.submit("batch", model=str(model), **arguments)).wait(progress)

    def open(self, folder: Folder) -> SceneReview:
        """Load a saved result. One from a batch comes with its scan."""
        return self.startOpen(folder).wait()

    def startOpen(self, folder: Folder) -> Task[SceneReview]:
        folder = Path(folder).expanduser().absolute()

        def add(answer: dict[str, Any]) -> SceneReview:
            inputs = {
                role: WORLD.add_volume(scan, f"{folder.name} {role.upper()}")
                for role, scan in answer["review"]["images"].items()
            }
            request = {"folder": str(folder), "dicom": answer["dicom"]}
            return self._add(answer["review"], WORLD, folder.name, inputs, request)

        return Task(self.worker.submit("open", folder=folder), add)

    def loadDemo(self, seed: int = 0) -> tuple[Any, Any]:
        """Add a phantom's CT and PET to the scene."""
        from uqseg.imaging.phantom import make_phantom
        from UQSegmentationLib.scene import colouring, views

        phantom = make_phantom(seed)
        ct, pet = WORLD.add_volume(phantom.ct, "Phantom CT"), WORLD.add_volume(phantom.pet, "Phantom PET")
        ct.GetDisplayNode().SetAutoWindowLevel(False)
        ct.GetDisplayNode().SetWindowLevel(600, 40)
        colouring.colour_pet(pet)
        views.show_layers(ct, pet)
        views.centre_on(WORLD.to_world(phantom.ct.grid.corners_lps().mean(0)))
        return ct, pet

    def _add(
        self, message: dict[str, Any], frame: Frame, name: str, inputs: dict[str, Any], request: dict[str, Any]
    ) -> SceneReview:
        from uqseg.findings.transfer import from_message
        from UQSegmentationLib.scene.review_nodes import add_review

        node = add_review(from_message(message), frame, name, inputs, request)
        review = next(review for review in self.reviews() if review.node is node)
        review.mark_saved(review.events)
        self.show(review)
        return review
