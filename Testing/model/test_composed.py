"""Cascades, ensembles and crops against nnU-Net; each catalogue entry on toy plans with its publisher's settings."""

import json
import pickle
import shutil
import zipfile
from dataclasses import replace

import numpy as np
import pytest
import torch
from scipy import ndimage

import nnunet_peer
import toys
import uqseg
from benchmarks.public_models import try_entry
from loopback import serving, zipped
from uqseg.model.catalogue import CATALOGUE, ORGAN_MODEL
from uqseg.model.download import download

LABELS = {"background": 0, "kidney": 1, "tumour": 2}


@pytest.fixture(scope="module")
def files(tmp_path_factory):
    """Smooth, so that random weights give shapes, and on another spacing than the models'."""
    folder, rng = tmp_path_factory.mktemp("smooth"), np.random.default_rng(0)
    grid = uqseg.Grid.axial((20, 26, 28), (5, 3.3, 3.3))
    ct, pet = (ndimage.gaussian_filter(rng.normal(size=grid.shape), 2) for _ in range(2))
    volumes = {"ct": 2500 * ct, "pet": np.exp(15 * pet)}
    return {
        role: toys.save(uqseg.Volume(a.astype(np.float32), grid), folder / f"{role}.nii.gz")
        for role, a in volumes.items()
    }


def labels_of(model, files):
    return uqseg.segment(model, **files, keep_flagged=True, compute_everything=True).maps["labels"].array


def assert_agree(ours, theirs):
    assert len(np.unique(theirs)) == 3
    assert min(nnunet_peer.dice(ours == label, theirs == label) for label in (1, 2)) >= 0.99


def balanced(network, fold):
    head = network.decoder.seg_layers[-1]
    head.bias[:] = 0
    head.weight -= head.weight.mean(1, keepdim=True)
    head.weight *= 10


@pytest.fixture(scope="module")
def cascade(tmp_path_factory):
    top, (plans, dataset) = tmp_path_factory.mktemp("cascade"), toys.toy_plans(labels=LABELS)
    plans["configurations"] |= {
        "3d_lowres": {"inherits_from": "3d_fullres", "spacing": [7, 7, 7]},
        "3d_cascade_fullres": {"inherits_from": "3d_fullres", "previous_stage": "3d_lowres"},
    }
    for seed, name in enumerate(("3d_lowres", "3d_cascade_fullres")):
        toys.write_model(
            top / f"trainer__plans__{name}", plans, dataset, configuration=name, seed=seed, adjust=balanced
        )
    return top


def test_a_cascade_agrees_with_nnunet(cascade, files):
    first, second = (
        nnunet_peer.predictor(cascade / f"trainer__plans__3d_{n}", [0]) for n in ("lowres", "cascade_fullres")
    )
    before = nnunet_peer.labels(first, files.values())
    theirs = second.predict_single_npy_array(*nnunet_peer.read(second, files.values()), before[None].astype(np.int8))
    assert_agree(labels_of(cascade / "3d_cascade_fullres", files), theirs)


def test_nnunets_export_runs_once_a_configuration_is_chosen(cascade, files, tmp_path):
    export = shutil.make_archive(tmp_path / "export", "zip", cascade.parent, cascade.name)
    with pytest.raises(uqseg.InputError, match="several configurations") as refusal:
        uqseg.load_model(export)
    listed = str(refusal.value).partition("one of: ")[2].split("; ")
    assert [len(uqseg.load_model(each).stages) for each in listed] == [2, 1]
    assert np.array_equal(
        labels_of(f"{export}/3d_lowres", files), labels_of(cascade / "trainer__plans__3d_lowres", files)
    )
    with pytest.raises(uqseg.InputError, match="holds no 2d"):
        uqseg.load_model(f"{export}/2d")


def test_an_ensemble_agrees_with_nnunets(files, tmp_path, cli):
    from nnunetv2.ensembling.ensemble import average_probabilities

    for seed, spacing in enumerate(([4, 4, 4], [5, 3, 3])):
        plans, dataset = toys.toy_plans(labels=LABELS)
        plans["configurations"]["3d_fullres"]["spacing"] = spacing
        model = toys.write_model(tmp_path / f"model{seed}", plans, dataset, seed=seed, adjust=balanced)
        nnunet_peer.save_probabilities(nnunet_peer.predictor(model, [0]), files.values(), tmp_path / f"saved{seed}")
    models = [word for seed in (0, 1) for word in ("--model", tmp_path / f"model{seed}")]
    cli("segment", *models, **files, keep_flagged=True, out=tmp_path / "out")
    result = uqseg.load_result(tmp_path / "out")
    assert_agree(
        result.maps["labels"].array,
        average_probabilities([tmp_path / f"saved{n}" / "case.npz" for n in (0, 1)]).argmax(0),
    )
    assert {"tta", "ensemble"} <= set(result.scoring.methods)
    assert len(uqseg.open_review(tmp_path / "out").computed.lesions[0].alternatives.volumes_ml) == 16


def test_models_with_other_labels_and_channels_pool_their_lesions(model, scan, tmp_path):
    other = toys.threshold_model(tmp_path, channels=("PET",), labels=LABELS, seed=3)
    result = uqseg.segment([other, model], **scan, pet_units="suv")
    assert result.provenance.model.origin is uqseg.Origin.ENSEMBLE
    assert nnunet_peer.dice(result.lesion_ids.array > 0, uqseg.segment(model, **scan).lesion_ids.array > 0) > 0.98
    assert result.lesions[0].measurements.hu_mean == pytest.approx(60, abs=2)
    shifted = replace(scan["pet"], grid=replace(scan["pet"].grid, spacing_mm=np.array([40.0, 4, 4])))
    assert uqseg.segment([other, model], ct=scan["ct"], pet=shifted).withheld


def test_a_model_that_does_not_resample_agrees_with_nnunet(files, tmp_path):
    plans, dataset = toys.toy_plans(labels=LABELS)
    for kind in ("data", "seg", "probabilities"):
        plans["configurations"]["3d_fullres"] |= {
            f"resampling_fn_{kind}": "no_resampling_hack",
            f"resampling_fn_{kind}_kwargs": {},
        }
    model = toys.write_model(tmp_path, plans, dataset, adjust=balanced)
    assert_agree(labels_of(model, files), nnunet_peer.labels(nnunet_peer.predictor(model, [0]), files.values()))


def test_postprocessing_is_named_and_never_unpickled(model, scan, tmp_path):
    from nnunetv2.postprocessing.remove_connected_components import remove_all_but_largest_component_from_segmentation

    folder = shutil.copytree(model, tmp_path / "model") / "crossval_results_folds_0_1"
    folder.mkdir()
    for steps in ([], [remove_all_but_largest_component_from_segmentation]):
        (folder / "postprocessing.pkl").write_bytes(pickle.dumps((steps, [{}] * len(steps))))
        result = uqseg.segment(folder.parent, **scan, pet_units="suv", fast=True)
        assert (len(result.lesions), any("postprocessing.pkl" in note for note in result.notes)) == (3, bool(steps))


def test_a_model_of_crops_sees_only_its_organ(own_home, cli, model, scan, tmp_path):
    organs = toys.save(
        uqseg.Volume((toys.organs().array == 5).astype(np.uint8), scan["ct"].grid), tmp_path / "liver.nii.gz"
    )
    assert cli("models", "set", model, crop_to="liver", crop_margin_mm=4).status == 0
    with pytest.raises(uqseg.InputError, match="say where that is with --organs"):
        uqseg.segment(model, **scan)
    result, box = uqseg.segment(model, **scan, organs=organs), (slice(2, 18), slice(4, 20), slice(2, 16))
    assert np.array_equal(np.argwhere(result.maps["examined"].array)[[0, -1]], [[2, 4, 2], [17, 19, 15]])
    assert (len(result.lesions), result.totals.partial, result.maps["uncertainty"].array[22, 10, 24] > 0.69) == (
        1,
        False,
        True,
    )
    cropped = {
        role: toys.save(uqseg.Volume(v.array[box], v.grid.cropped(box)), tmp_path / f"{role}.nii.gz")
        for role, v in scan.items()
    }
    assert np.array_equal(
        result.maps["labels"].array[box], nnunet_peer.labels(nnunet_peer.predictor(model, [0, 1]), cropped.values())
    )
    with pytest.raises(uqseg.InputError, match="none was found"):
        uqseg.segment(model, **scan, organs=shutil.copy(organs, tmp_path / "spleen.nii.gz"))


def organs(count):
    return {f"organ {n}": n for n in range(1, count + 1)}


# What each publisher's source shows of the folder.
PUBLISHED = {
    "autopet3-winner": {
        "channels": ("CT", "CT"),
        "folds": range(5),
        "trainer_name": "autoPET3_Trainer",
        "configuration": "3d_fullres_bs3",
    },
    "autopet3": {"channels": ("CT", "CT"), "folds": ["all"]},
    "lyroi": {"channels": ("CT", "PET"), "folds": range(2)},
    "lion-fdg": {
        "channels": ("PET",),
        "labels": organs(10) | {"tumor": 11},
        "folds": ["all"],
        "trainer_name": "nnUNetTrainerDA5",
    },
    "lion-psma": {
        "channels": ("PET",),
        "labels": organs(5) | {"tumor": 6},
        "folds": ["all"],
        "trainer_name": "nnUNetTrainerDA5",
    },
    "bamf-liver": {"channels": ("CT",), "labels": organs(7) | {"liver": 8, "tumor": 9}},
    "total-liver-lesions": {"channels": ("CT",), "labels": {"liver_lesions": 1}, "configuration": "3d_fullres_high"},
    "total-lung-nodules": {"channels": ("CT",), "labels": {"lung": 1, "lung_nodules": 2}, "mirror": ()},
    ORGAN_MODEL: {"channels": ("CT",), "labels": {"liver": 1, "lung_upper_lobe_left": 2}, "mirror": ()},
}


def published_like(name, folder):
    given = {"labels": {"tumor": 1}, "configuration": "3d_fullres"} | PUBLISHED[name]
    plans, dataset = toys.toy_plans(channels=given.pop("channels"), labels={"background": 0} | given.pop("labels"))
    plans["dataset_name"] = name
    plans["configurations"].setdefault(given["configuration"], {"inherits_from": "3d_fullres"})
    if name.startswith("total"):
        plans["image_reader_writer"] = "NibabelIOWithReorient"
    if name == "autopet3-winner":
        architecture = plans["configurations"]["3d_fullres"]["architecture"]
        architecture["network_class_name"] = architecture["network_class_name"].replace("PlainConv", "ResidualEncoder")
        architecture["arch_kwargs"]["n_blocks_per_stage"] = architecture["arch_kwargs"].pop("n_conv_per_stage")
    toys.write_model(folder, plans, dataset, adjust=balanced, **given)
    for file in folder.glob("*/*.pth") if name == "autopet3-winner" else ():
        content = torch.load(file)
        weights = content["network_weights"]
        weights |= {
            key.replace("seg_layers", "organ_seg_layers"): torch.ones(11) for key in weights if "seg_layers" in key
        }
        torch.save(content, file)
    return zipped(folder, trainer=f"trainer__plans__{given['configuration']}")


@pytest.mark.parametrize("name", [name for name in CATALOGUE if name != ORGAN_MODEL])
def test_each_catalogue_entry_downloads_and_runs(own_home, monkeypatch, tmp_path, name):
    ct, pet = toys.toy_scan(shape=(16, 16, 16), blobs=[((8, 8, 8), 3, 9)])
    scan = {"ct": toys.save(ct, tmp_path / "ct.nii.gz"), "pet": toys.save(pet, tmp_path / "pet.nii.gz")}
    with (
        serving(published_like(name, tmp_path / name)) as url,
        serving(published_like(ORGAN_MODEL, tmp_path / "organs")) as other,
    ):
        monkeypatch.setitem(CATALOGUE, ORGAN_MODEL, replace(CATALOGUE[ORGAN_MODEL], url=other))
        trial = try_entry(replace(CATALOGUE[name], url=url, md5=None), scan, tmp_path)
    assert CATALOGUE[ORGAN_MODEL].path.exists() == name.startswith("total")
    assert trial.agreement > 0.98  # nnU-Net's blend runs out of digits in the corners
    assert any("mm around were examined" in note for note in trial.result.notes) == name.startswith("total")
    assert trial.result.provenance.model.channels == tuple(CATALOGUE[name].settings["channels"])


def test_a_download_goes_on_where_it_broke_off_and_is_verified(own_home, model):
    content, entry, asked = zipped(model), CATALOGUE["lyroi"], []
    with serving(content, cut_at=3000) as url, pytest.raises(uqseg.UQSegError, match="broke off"):
        download(replace(entry, url=url))
    with serving(content, ranges=asked) as url:
        assert download(replace(entry, url=url)).read_bytes() == content
    assert asked == [3000]
    entry.path.unlink()
    with serving(content, cut_at=3000) as url, pytest.raises(uqseg.UQSegError, match="broke off"):
        download(replace(entry, url=url))
    with serving(changed := zipped(model, ["new"])) as url:
        assert download(replace(entry, url=url)).read_bytes() == changed
    entry.path.unlink()
    for given, words in (({"md5": "0" * 32}, "publisher's checksum"), ({}, "damaged|not a whole")):
        with serving(content[:900] + bytes(50) + content[950:]) as url, pytest.raises(uqseg.UQSegError, match=words):
            download(replace(entry, url=url, **given))
        assert not list(own_home.rglob("*.zip"))


def test_a_download_that_cannot_be_run_is_kept_and_not_fetched_again(own_home, model, tmp_path):
    folder, asked = shutil.copytree(model, tmp_path / "model"), []
    (folder / "plans.json").write_text(json.dumps({}))
    with serving(content := zipped(folder), ranges=asked) as url:
        for _ in range(2):
            with pytest.raises(uqseg.InputError, match="is kept as"):
                download(replace(CATALOGUE["lyroi"], url=url))
    (kept,) = own_home.rglob("*.zip")
    assert (asked, zipfile.is_zipfile(kept), CATALOGUE["lyroi"].path.exists()) == ([0, len(content)], True, False)
