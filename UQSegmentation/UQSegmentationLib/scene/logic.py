"""What the UQSegmentation module does, for its panel, the Python console and scripts alike."""

from __future__ import annotations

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
Models = Folder | Sequence[Folder]
PHANTOM = "UQSegmentation.phantom"  # the attribute of a PET that we made up
_OUTDATED = "The case was computed again meanwhile, and your review was carried over; open it again to see that."
_reviews: dict[Any, SceneReview] = {}  # shared, so that the console and the panel never hold two states of one review


class SegmentationLogic:
    """`python` names another Python for the worker. Each `start...` returns a `Task` at once; its twin waits."""

    def __init__(self, python: str = "") -> None:
        self.python = python

    @property
    def worker(self) -> Worker:
        return shared_worker(self.python)

    def segment(self, model: Models = "starter", *, progress: Progress = silent, **arguments: Any) -> SceneReview:
        """Segment volume nodes and show the result. The arguments are those of `startSegment`."""
        return self.startSegment(model, **arguments).wait(progress)

    def startSegment(
        self,
        model: Models = "starter",
        *,
        ct: Any = None,
        pet: Any = None,
        images: Sequence[Any] = (),
        organs: Any = None,
        **options: Any,
    ) -> Task[SceneReview]:
        """A list of models is an ensemble. Further keywords are the fields of `uqseg.Options`, such as `method`.

        `organs` is a segmentation or label map node, a file, or a model.
        """
        return self._start("segment", {"model": _plain(model)}, ct, pet, images, {"organs": organs}, options)

    def measure(self, *, progress: Progress = silent, **arguments: Any) -> SceneReview:
        """Review outlines that exist, or a threshold's. The arguments are those of `startMeasure`."""
        return self.startMeasure(**arguments).wait(progress)

    def startMeasure(
        self,
        *,
        ct: Any = None,
        pet: Any = None,
        lesions: Any = None,
        probability: Any = None,
        threshold: str | None = None,
        lesion_labels: Sequence[int | str] | None = None,
        organs: Any = None,
        **options: Any,
    ) -> Task[SceneReview]:
        """As `uqseg.measure`, with nodes for files. Of a segmentation, only the segments on show count."""
        given = {"lesions": lesions, "probability": probability, "organs": organs}
        return self._start(
            "measure", {"threshold": threshold, "lesion_labels": lesion_labels}, ct, pet, (), given, options
        )

    def startAnyway(self, review: SceneReview) -> Task[SceneReview]:
        """Run a withheld scan again, keeping its lesions."""
        node, request = review.node, review.request
        if "options" not in request:
            raise InputError("This result was opened from files; run its case again with --keep-flagged.")
        images = [node.GetNodeReference(f"image{n or ''}") for n in range(request["images"])]
        given = {
            name: [each or node.GetNodeReference(f"Given {name} {n}") for n, each in enumerate(sources)]
            for name, sources in request.get("given", {}).items()
        }
        if not all(each is not None for sources in given.values() for each in sources):
            raise InputError("A segmentation that it was made with has left the scene; start again from the Scan page.")
        settings: dict[str, Any] = {
            name: request[name] for name in ("model", "threshold", "lesion_labels") if name in request
        }
        (ct, pet), options = map(node.GetNodeReference, ("ct", "pet")), request["options"] | {"keep_flagged": True}
        return self._start("segment" if "model" in request else "measure", settings, ct, pet, images, given, options)

    def startModelCheck(self, model: Folder, **answers: Any) -> Task[dict[str, Any]]:
        """Load a model and describe it, after saving any answers: `channels`, `lesion_labels` or `orientation`."""
        return Task(self.worker.submit("check_model", model=str(model), answers=answers))

    def startEstimate(self, model: Folder, *, ct: Any = None, pet: Any = None, **options: Any) -> Task[dict[str, Any]]:
        """Which device would be used and why, and how many seconds these volumes would take."""
        return Task(self.worker.submit("estimate", model=str(model), grids=_grids(ct, pet), **options))

    def startRoughEstimate(
        self, name: str, *, ct: Any = None, pet: Any = None, device: str = "auto"
    ) -> Task[float | None]:
        """The seconds that a catalogue model would take, before it is downloaded."""
        return Task(self.worker.submit("estimate_entry", name=name, grids=_grids(ct, pet), device=device))

    def startDownload(self, name: str) -> Task[None]:
        return Task(self.worker.submit("download", name=name, url=CATALOGUE[name].url))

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

    def batch(
        self, model: Models | None = None, *, progress: Progress = silent, **arguments: Any
    ) -> list[dict[str, Any]]:
        """Run a cohort, as `uqseg.batch` does, and return its cases in the order in which they need review."""
        return Task(self.worker.submit("batch", model=model and _plain(model), **arguments)).wait(progress)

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
        pet.SetAttribute(PHANTOM, "1")
        ct.GetDisplayNode().SetAutoWindowLevel(False)
        ct.GetDisplayNode().SetWindowLevel(600, 40)
        colouring.colour_pet(pet)
        views.show_layers(ct, pet)
        views.centre_on(WORLD.to_world(phantom.ct.grid.corners_lps().mean(0)))
        return ct, pet

    def _start(
        self,
        command: str,
        settings: dict[str, Any],
        ct: Any,
        pet: Any,
        images: Sequence[Any],
        given: dict[str, Any],
        options: dict[str, Any],
    ) -> Task[SceneReview]:
        """`given` has outlines and organs, each as one source or a list, of nodes or paths."""
        from UQSegmentationLib.scene.given import is_node, read_given

        Options(**options)
        nodes = [node for node in (pet, ct, *images) if node is not None]
        if not nodes or not all(is_node(node) and node.IsA("vtkMRMLVolumeNode") for node in nodes):
            raise InputError("Give the scan as volume nodes: ct, pet, or images in the model's order.")
        if pet is not None:
            pet = pet_units.in_suv(pet, confirmed=options.get("pet_units") == "suv")
        frame, scans = Frame.of_scan(nodes[0]), {role: node for role, node in (("ct", ct), ("pet", pet)) if node}
        sent: dict[str, Any] = {role: frame.volume(node) for role, node in scans.items()}
        finest = min((volume.grid for volume in sent.values()), key=lambda grid: grid.voxel_ml, default=None)
        sent |= {"images": list(map(frame.volume, images))} if images else {}

        def read(name: str, source: Any) -> Any:
            if not is_node(source):
                return str(source)
            if name == "probability":
                return frame.volume(source)
            return read_given(source, frame, finest or sent["images"][0].grid, shown_only=name == "lesions")

        listed = {
            name: list(each) if isinstance(each, list | tuple) else [each] for name, each in given.items() if each
        }
        for name, sources in listed.items():
            sent[name] = read(name, sources[0]) if name == "organs" else [read(name, each) for each in sources]
        dicom = {role: files for role, node in scans.items() if (files := pet_units.dicom_files(node))}
        job = self.worker.submit(command, dicom=dicom, **settings, **sent, **options)
        inputs = {**scans, **{f"image{n or ''}": node for n, node in enumerate(images)}}
        inputs |= {f"Given {name} {n}": each for name in listed for n, each in enumerate(listed[name]) if is_node(each)}
        paths = {name: [None if is_node(each) else str(each) for each in sources] for name, sources in listed.items()}
        request = {**settings, "options": json.loads(encode(options, Path())), "images": len(images), "given": paths}

        def add(message: dict[str, Any]) -> SceneReview:
            review = self._add(message, frame, nodes[0].GetName(), inputs, request)
            for node in filter(is_node, (*listed.get("lesions", ()), *listed.get("organs", ()))):
                if in_scene(node) and node.IsA("vtkMRMLSegmentationNode") and not review.result.withheld:
                    node.SetDisplayVisibility(False)  # it would hide the review's colours, and its rejections
            return review

        return Task(job, add, [*nodes, pet, frame.parent])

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


def _plain(model: Models) -> str | list[str]:
    return list(map(str, model)) if isinstance(model, list | tuple) else str(model)


def _grids(ct: Any, pet: Any) -> dict[str, Any]:
    return {role: world_grid(node) for role, node in (("ct", ct), ("pet", pet)) if has_voxels(node)}
