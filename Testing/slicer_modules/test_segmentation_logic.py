import csv
import json
import shutil
import subprocess
import sys
import types
import zipfile
from dataclasses import replace

import numpy as np
import pydicom
import pytest
import slicer
import vtk

import slicer_harness.dicom
import toys
import uqseg
from dicom_toys import at_heights, small_volume, write_enhanced, write_series
from driver import paint, view_centre
from shared_data import DATA, ROOT, needs_shared
from slicer_harness import dicom
from UQActiveLearningLib.scene.logic import CorrectionLogic
from uqseg.export.segments import TERMINOLOGY
from uqseg.imaging.resample import resample
from UQSegmentationLib.scene import pet as pet_units
from UQSegmentationLib.scene.frame import WORLD, Frame, is_suv
from UQSegmentationLib.scene.placement import stored_grid


def segment_array(review, number, reference):
    return slicer.util.arrayFromSegmentBinaryLabelmap(review.segmentation, review.segment_id(number), reference) > 0


def centre(row):
    return np.array([row[f"centre_{axis}_mm"] for axis in "ras"])


def ball(point, radius_mm):
    return lambda ras: np.linalg.norm(ras - point, axis=-1) <= radius_mm


def test_the_scene_gets_what_the_pipeline_gives(logic, model, nodes, scan):
    review, expected = logic.segment(model, **nodes), uqseg.segment(model, **scan, pet_units="suv")
    assert review.segmentation.GetSegmentation().GetNumberOfSegments() == len(expected.table) == 3
    for row in expected.table:
        assert np.array_equal(segment_array(review, row["id"], nodes["pet"]), expected.lesion_ids.array == row["id"])
        segment = review.segmentation.GetSegmentation().GetSegment(review.segment_id(row["id"]))
        assert segment.GetTerminology() == TERMINOLOGY
        assert segment.GetRepresentation("Closed surface").GetNumberOfPoints() > 0
    assert np.allclose(slicer.util.arrayFromVolume(review.uncertainty), expected.maps["uncertainty"].array, atol=1e-5)
    assert np.allclose(
        slicer.util.arrayFromTableColumn(review.table_node, "tlg"), [row["tlg"] for row in expected.table]
    )
    assert review.result.summary["pet_units"] == {"units": "suv", "source": "slicer"}


def test_a_pet_without_units_shows_no_suv(logic, model, nodes):
    nodes["pet"].SetVoxelValueUnits(None)
    assert "suv_max" not in logic.segment(model, **nodes).result.columns


def test_the_lesions_are_rendered_in_their_colours_and_slicer_never_imports_torch(model, scan_files, tmp_path):
    files = {role: str(path) for role, path in scan_files.items()}
    script = f"""
import json, sys
import numpy as np
from slicer_harness import scene
scene.start()
import uqseg
from UQSegmentationLib.scene.frame import WORLD
from UQSegmentationLib.scene.logic import SegmentationLogic
nodes = {{role: WORLD.add_volume(uqseg.read_volume(path), role) for role, path in {files!r}.items()}}
review = SegmentationLogic().segment({str(model)!r}, **nodes, method="mean-probability")
review.segmentation.GetDisplayNode().SetOpacity2DFill(1)
seen = []
for row in review.result.lesions:
    review.centre_on(row)
    colour = review.segmentation.GetSegmentation().GetSegment(review.segment_id(row["id"])).GetColor()
    seen.append([scene.render_slice("Red")[200, 200].tolist(), [255 * part for part in colour]])
solid = scene.render_3d().astype(int)
blue = int(((solid[..., 2] > solid[..., 0] + 40)).sum())
review.reject(row["id"])
print(json.dumps([seen, blue, scene.render_slice("Red")[200, 200].tolist(), "torch" in sys.modules]))
"""
    paths = f"import sys; sys.path[:0] = {[str(ROOT / 'Testing'), str(ROOT / 'UQSegmentation')]!r}\n"
    ran = subprocess.run([sys.executable, "-c", paths + script], capture_output=True, text=True, check=False)
    assert ran.stdout, ran.stderr
    seen, blue_pixels, after_rejecting, has_torch = json.loads(ran.stdout.splitlines()[-1])
    for pixel, colour in seen:
        assert pixel == pytest.approx(colour, abs=2)
    assert seen[0][0] == pytest.approx((86, 180, 233), abs=2)
    assert seen[2][0] != pytest.approx(seen[0][0], abs=20)
    assert after_rejecting != pytest.approx(seen[2][0], abs=20)
    assert blue_pixels > 1000
    assert not has_torch


def test_slicer_reads_the_command_lines_segmentation_file(scene, segment, nodes):
    ran = segment()
    node = slicer.modules.segmentations.logic().LoadSegmentationFromFile(str(ran.folder / "lesions.seg.nrrd"))
    ids = uqseg.read_volume(ran.folder / "lesions.nii.gz").array
    for row in ran.rows:
        name = f"Lesion_{row['id']}"
        assert np.array_equal(
            slicer.util.arrayFromSegmentBinaryLabelmap(node, name, nodes["pet"]) > 0, ids == int(row["id"])
        )
        text = vtk.reference("")
        node.GetSegmentation().GetSegment(name).GetTag("UQSegmentation.uncertainty", text)
        assert str(text) == row["uncertainty"]
    assert node.GetSegmentation().GetSegment("Lesion_1").GetTerminology() == TERMINOLOGY


def test_results_follow_a_scan_under_a_transform(logic, scene, model, nodes, turned):
    plain = logic.segment(model, **nodes)
    for node in nodes.values():
        node.SetAndObserveTransformNodeID(turned.GetID())
    review = logic.segment(model, **nodes)
    assert review.segmentation.GetParentTransformNode() is turned
    assert np.array_equal(
        segment_array(review, 1, nodes["pet"]),
        slicer.util.arrayFromSegmentBinaryLabelmap(plain.segmentation, "Lesion_1", plain.uncertainty) > 0,
    )
    moved = (slicer.util.arrayFromTransformMatrix(turned) @ [*centre(plain.result.table[0]), 1])[:3]
    assert centre(review.result.table[0]) == pytest.approx(moved, abs=0.01)
    review.centre_on(review.lesion(1))
    assert view_centre("Green") == pytest.approx(moved, abs=0.01)
    assert not any(row["edited"] for row in review.result.table)


def test_a_ct_registered_by_a_transform_is_used_where_it_is_shown(logic, model, nodes, scan, turned):
    back = np.linalg.inv(slicer.util.arrayFromTransformMatrix(turned)) @ scan["ct"].grid.ijk_to_ras
    nodes["ct"].SetIJKToRASMatrix(slicer.util.vtkMatrixFromArray(back))
    nodes["ct"].SetAndObserveTransformNodeID(turned.GetID())
    review = logic.segment(model, **nodes)
    assert not review.totals["partial"]
    assert review.result.table[0]["hu_mean"] == pytest.approx(60, abs=2)


@pytest.mark.parametrize(("name", "stretch"), [("registration", 1.0), ("CT acquisition transform", 1.5)])
def test_a_bending_transform_counts_only_if_it_is_the_scanners(logic, scene, model, nodes, name, stretch):
    volume_ml = logic.segment(model, **nodes).result.table[0]["volume_ml"]
    spline, points = vtk.vtkThinPlateSplineTransform(), [vtk.vtkPoints(), vtk.vtkPoints()]
    for corner in np.array(np.meshgrid((-200, 200), (-200, 200), (0, 300))).reshape(3, -1).T:
        points[0].InsertNextPoint(corner)
        points[1].InsertNextPoint(corner * (1, 1, 1.5))
    spline.SetSourceLandmarks(points[0])
    spline.SetTargetLandmarks(points[1])
    spline.SetBasisToR()
    bend = slicer.mrmlScene.AddNewNodeByClass("vtkMRMLTransformNode", name)
    bend.SetAndObserveTransformToParent(spline)
    for node in nodes.values():
        node.SetAndObserveTransformNodeID(bend.GetID())
    review = logic.segment(model, **nodes)
    assert review.result.table[0]["volume_ml"] == pytest.approx(stretch * volume_ml, rel=0.15)
    review.centre_on(review.lesion(1))
    assert view_centre("Red")[2] == pytest.approx(1.5 * (100 + 4 * toys.BLOBS[0][0][0]), abs=2)


def test_decisions_change_the_totals_and_narrow_the_intervals(logic, model, nodes):
    review = logic.segment(model, **nodes)
    before, third = dict(review.totals), review.result.table[2]
    review.reject(3)
    assert review.totals["volume_ml"] == pytest.approx(before["volume_ml"] - third["volume_ml"])
    assert not review.segmentation.GetDisplayNode().GetSegmentVisibility("Lesion_3")
    review.accept(1, 2)
    assert review.totals["intervals"]["lesion_count"][0] == 2
    added = review.add_missed(1)
    assert review.totals["intervals"]["lesion_count"] == [3, 3]
    assert segment_array(review, added, nodes["pet"]).sum() * 0.064 == pytest.approx(
        review.result.missed[0]["volume_ml"]
    )
    for _ in range(3):
        review.undo()
    assert review.totals == before
    assert review.segmentation.GetSegmentation().GetNumberOfSegments() == 3


def test_an_edit_is_measured_again_and_marks_the_old_score(logic, scene, model, nodes, scan):
    review = logic.segment(model, **nodes)
    first, second = (dict(row) for row in review.result.table[:2])
    paint(review.segmentation, "Lesion_1", ball(centre(first), 24))
    row, mask = review.result.table[0], segment_array(review, 1, nodes["pet"])
    assert row["edited"]
    assert row["volume_ml"] == pytest.approx(mask.sum() * 0.064) != first["volume_ml"]
    assert row["suv_mean"] == pytest.approx(scan["pet"].array[mask].mean())
    assert review.result.table[1] == second
    assert review.totals["tlg"] == pytest.approx(sum(row["tlg"] for row in review.result.table))


def test_a_segment_drawn_or_deleted_in_the_editor_changes_the_totals(logic, scene, model, nodes):
    review = logic.segment(model, **nodes)
    segmentation = review.segmentation.GetSegmentation()
    paint(
        review.segmentation,
        segmentation.AddEmptySegment(),
        ball(centre(review.result.table[0]) + np.array([0, 0, 50]), 9),
    )
    assert (review.totals["lesion_count"], review.result.table[-1]["level"]) == (4, "added")
    segmentation.RemoveSegment("Lesion_2")
    assert review.totals["lesion_count"] == 3


def test_a_review_survives_saving_and_is_not_touched_by_a_new_run(logic, scene, model, nodes, tmp_path):
    review = logic.segment(model, **nodes)
    review.reject(3)
    paint(review.segmentation, "Lesion_2", ball(centre(review.result.table[1]), 18))
    rows = json.loads(json.dumps(review.result.table))
    assert logic.segment(model, **nodes).totals["lesion_count"] == 3
    scene.save_and_reopen(tmp_path / "scene.mrb")
    first, second = logic.reviews()
    assert first.result.table == rows
    tag = vtk.reference("")
    first.segmentation.GetSegmentation().GetSegment("Lesion_3").GetTag("UQSegmentation.decision", tag)
    assert str(tag) == "rejected"
    assert (first.totals["lesion_count"], second.totals["lesion_count"]) == (2, 3)
    assert not any(row["edited"] for row in second.result.table)
    first.accept(3)
    assert first.totals["lesion_count"] == 3


def test_export_writes_the_command_lines_files_with_the_decisions(logic, segment, model, nodes, tmp_path):
    ran, review = segment(), logic.segment(model, **nodes)
    review.reject(2)
    logic.export(review, tmp_path / "export")
    names = [{file.name for file in folder.iterdir()} for folder in (ran.folder, tmp_path / "export")]
    assert names[1] == names[0] | {"rejected.nii.gz", "review.json"}
    rows = list(csv.DictReader((tmp_path / "export" / "lesions.csv").read_text().splitlines()))
    assert [row["decision"] for row in rows] == ["", "rejected", ""]
    assert [row["tlg"] for row in rows] == [row["tlg"] for row in ran.rows]
    assert np.unique(uqseg.read_volume(tmp_path / "export" / "lesions.nii.gz").array).tolist() == [0, 1, 3]
    reopened = logic.open(tmp_path / "export")
    reopened.accept(2)
    assert reopened.totals["volume_ml"] == pytest.approx(ran.summary["totals"]["volume_ml"])


def test_a_flagged_scan_is_withheld_until_asked_for(logic, scene, model, reference):
    ct, pet = (WORLD.add_volume(volume, "noisy") for volume in toys.toy_scan(noise=0.8))
    review = logic.segment(model, ct=ct, pet=pet, reference=reference)
    assert review.result.flagged
    assert review.segmentation is None
    assert review.node.GetNodeReference("strangeness") is not None
    kept = logic.startAnyway(review).wait()
    assert "flagged" in kept.segmentation.GetName()
    assert "flagged" in kept.segmentation.GetSegmentation().GetNthSegment(0).GetName()


def test_bad_input_leaves_the_scene_and_the_worker_as_they_were(logic, model, nodes):
    logic.segment(model, **nodes)
    count, process = slicer.mrmlScene.GetNumberOfNodes(), logic.worker.process
    with pytest.raises(uqseg.InputError, match="swapped"):
        logic.segment(model, ct=nodes["pet"], pet=nodes["ct"])
    assert slicer.mrmlScene.GetNumberOfNodes() == count
    steps = []
    logic.segment(model, **nodes, progress=lambda step, fraction: steps.append(step))
    assert logic.worker.process is process
    assert "Segmenting" in steps


@needs_shared
def test_a_dicom_pet_is_converted_to_suv_once(scene, tmp_path, monkeypatch):
    zipfile.ZipFile(DATA / "suv_reference" / "DRO_1_0.zip").extractall(tmp_path)
    suv = uqseg.read_volume(tmp_path, role="pet")
    files = {header.SOPInstanceUID: header.filename for header in suv.dicom_headers}
    raw = [pydicom.dcmread(file).pixel_array * pydicom.dcmread(file).RescaleSlope for file in files.values()]
    node = WORLD.add_volume(replace(suv, array=np.array(raw), suv_source=None), "PET")
    node.SetAttribute("DICOM.instanceUIDs", " ".join(files))
    monkeypatch.setattr(slicer, "dicomDatabase", types.SimpleNamespace(fileForInstance=files.get), raising=False)
    converted = pet_units.in_suv(node)
    mask = resample(uqseg.read_volume(tmp_path / "mask" / "DRO_mask.nii.gz"), suv.grid, order=0) > 0
    assert slicer.util.arrayFromVolume(converted)[mask].max() == pytest.approx(4, abs=0.005)
    assert is_suv(converted)
    assert pet_units.in_suv(converted) is converted


@pytest.mark.parametrize("kind", ["multi-frame", "uneven"])
def test_a_pet_that_is_not_one_file_a_plane_gets_the_command_lines_grid(scene, tmp_path, monkeypatch, kind):
    heights = np.cumsum([100, *[4] * 6, *[7 if kind == "uneven" else 4] * 5])
    files = write_series(tmp_path / "slices", small_volume("PT"), "PT", change=at_heights(heights))
    monkeypatch.setattr(slicer, "dicomDatabase", None, raising=False)
    (node,) = slicer_harness.dicom.load(tmp_path / "slices")
    if kind == "multi-frame":
        files = [write_enhanced(tmp_path / "frames", files)]
        node.SetAttribute("DICOM.instanceUIDs", "2.25.1")
        monkeypatch.setattr(slicer.dicomDatabase, "fileForInstance", lambda uid: str(files[0]))
    converted, expected = pet_units.in_suv(node), uqseg.read_volume(uqseg.Dicom(files))
    assert np.array_equal(slicer.util.arrayFromVolume(converted), expected.array)
    assert stored_grid(converted).matches(expected.grid)
    assert converted.GetParentTransformNode() is None
    node.SetOrigin(1, 2, 3)
    with pytest.raises(uqseg.InputError, match="changed after"):
        pet_units.in_suv(node, weight_kg=70)


def test_a_preview_that_version_1_saved_with_a_scene_is_gone_when_it_opens(logic, tmp_path):
    file = shutil.copy(ROOT / "Testing" / "stored" / "version_1" / "reviewed_scene.mrb", tmp_path)
    assert slicer.mrmlScene.ReadFromMRB(file, True)
    nodes = slicer.util.getNodesByClass("vtkMRMLSegmentationNode")
    (display,) = [node.GetDisplayNode() for node in nodes if node.GetSegmentation().GetSegment("Lesion_1")]
    display.SetSegmentOpacity("Lesion_3", 0.15)
    display.SetSegmentOpacity("Lesion_2", 0.5)
    assert logic.reviews()
    assert [display.GetSegmentOpacity3D(f"Lesion_{number}") for number in (1, 2, 3)] == [1, 0.5, 1]


def test_a_stroke_that_is_taken_back_changes_nothing(logic, model, nodes):
    review = logic.segment(model, **nodes)
    before, beside = review.table, ball(centre(review.lesion(3)) + np.array([0, 0, 24]), 5)
    for erase in (False, True):
        paint(review.segmentation, review.segment_id(3), beside, erase=erase)
        assert review.lesion(3).edited != erase
    assert (review.table, review.events) == (before, ())


@pytest.mark.parametrize("role", ["Missed", "Table", "Segmentation", "pet"])
def test_undo_works_after_a_node_was_deleted(logic, model, nodes, role):
    review = logic.segment(model, **nodes)
    before = review.totals
    review.reject(1)
    review.add_missed(1)
    slicer.mrmlScene.RemoveNode(review.node.GetNodeReference(role))
    assert [review.undo().kind, review.undo().kind] == ["add", "reject"]
    assert review.totals == before


def test_undo_survives_reopening_the_scene(logic, scene, model, nodes, tmp_path):
    logic.segment(model, **nodes).reject(2)
    scene.save_and_reopen(tmp_path / "scene.mrb")
    (review,) = logic.reviews()
    assert review.undo().kind == "reject"
    assert review.segmentation.GetDisplayNode().GetSegmentVisibility(review.segment_id(2))


def test_what_python_saved_meanwhile_comes_into_the_scene_with_the_export(logic, segment, scan_files, nodes):
    folder = segment().folder
    in_scene, outside = logic.open(folder), uqseg.open_review(folder, reader="CD", **scan_files)
    outside.redraw(1, smaller := (outside.result.lesion_ids.array == 1) & (np.arange(32) < 10))
    outside.save()
    in_scene.reject(3)
    logic.export(in_scene, folder)
    assert np.array_equal(segment_array(in_scene, 1, nodes["pet"]), smaller)
    assert in_scene.table == uqseg.load_result(folder).table == [*outside.table[:2], in_scene.table[2]]


def test_the_time_estimate_counts_only_what_both_scans_cover(logic, scene, model, scan):
    ct, pet = toys.toy_scan(shape=(128, 96, 96))
    whole, part, pet = (WORLD.add_volume(volume, "scan") for volume in (ct, scan["ct"], pet))
    long, short = (logic.startEstimate(model, ct=node, pet=pet).wait()["seconds"] for node in (whole, part))
    assert short < long / 10
    assert logic.startEstimate(model, pet=pet).wait()["seconds"] is None


@pytest.mark.parametrize(("jitter_mm", "is_resampled"), [(0.04, False), (1.0, True)])
def test_slicers_acquisition_transform_counts_only_where_the_command_would_refuse(
    scene, scan, tmp_path, monkeypatch, jitter_mm, is_resampled
):
    def jitter(header):
        header.ImagePositionPatient[2] += jitter_mm * (header.InstanceNumber % 2)

    write_series(tmp_path, scan["ct"], "CT", change=jitter)
    monkeypatch.setattr(slicer, "dicomDatabase", None, raising=False)
    (node,) = dicom.load(tmp_path)
    assert node.GetParentTransformNode() is not None
    volume = Frame.of_scan(node).volume(node)
    assert np.array_equal(volume.array, scan["ct"].array) != is_resampled
    if not is_resampled:
        assert volume.grid.ijk_to_ras == pytest.approx(uqseg.read_volume(tmp_path).grid.ijk_to_ras, abs=1e-9)


def test_a_correction_begun_under_an_acquisition_transform_goes_on(scene, scan, tmp_path, monkeypatch):
    """As release 0.1 began every one on such a scan."""

    def jitter(header):
        header.ImagePositionPatient[2] += 0.04 * (header.InstanceNumber % 2)

    write_series(tmp_path, scan["ct"], "CT", change=jitter)
    monkeypatch.setattr(slicer, "dicomDatabase", None, raising=False)
    (node,) = dicom.load(tmp_path)
    with monkeypatch.context() as as_before:
        as_before.setattr("UQSegmentationLib.scene.placement.POSITION_TOLERANCE", 0)
        correction = CorrectionLogic().start(node)
    assert correction.frame.parent is node.GetParentTransformNode()
    correction.add_slice(0, 10, scan["pet"].array[10] > 5)
    correction.solve()
    assert correction.mask[9:12].any((1, 2)).all()
