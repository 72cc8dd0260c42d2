import json
import shutil
from pathlib import Path

import numpy as np
import pytest
import torch
from hypothesis import example, given, settings
from hypothesis import strategies as st

import toys
import uqseg
from loopback import serving, zipped
from mutations import mutated
from uqseg.model.nnunet.dataset import Dataset


@pytest.fixture
def copy(model, tmp_path):
    return shutil.copytree(model, tmp_path / "results" / "Dataset001" / "trainer")


def edit_plans(folder, change):
    plans = json.loads((folder / "plans.json").read_text())
    change(plans["configurations"]["3d_fullres"])
    (folder / "plans.json").write_text(json.dumps(plans))


def folds_of(where, **options):
    return list(uqseg.load_model(where, **options).sha256)


def test_every_way_of_pointing_at_a_model(copy, tmp_path):
    (tmp_path / "model.zip").write_bytes(zipped(copy))
    for where in (copy, copy.parent, copy.parents[1], tmp_path / "model.zip"):
        assert folds_of(where) == ["0", "1"]
    assert (
        folds_of(copy / "fold_1")
        == folds_of(copy / "fold_1" / "checkpoint_final.pth")
        == folds_of(copy, folds=[1])
        == ["1"]
    )
    (copy / "fold_1").rename(copy / "fold_all")
    assert (folds_of(copy), folds_of(copy, folds=["all"])) == (["0"], ["all"])
    shutil.rmtree(copy / "fold_0")
    (copy / "fold_all" / "checkpoint_final.pth").rename(copy / "fold_all" / "checkpoint_best.pth")
    assert folds_of(copy) == ["all"]


def test_several_configurations_and_absent_folds_are_listed(refused, copy):
    refused("its folds are 0, 1", model=copy, folds="0,3")
    shutil.copytree(copy, copy.with_name("trainer_2d"))
    assert "trainer_2d" in refused("several configurations", model=copy.parent)


def test_numpy_scalars_a_compiled_prefix_and_an_unknown_trainer_load(segment, tmp_path):
    log = {"losses": [np.float32(0.5), np.float64(1), np.int64(3)]}
    folder = toys.threshold_model(tmp_path / "model", folds=(0,), logging=log, trainer_name="MyOwnTrainer")
    checkpoint = torch.load(path := folder / "fold_0" / "checkpoint_final.pth", weights_only=False)
    checkpoint["network_weights"] = {f"_orig_mod.{name}": w for name, w in checkpoint["network_weights"].items()}
    torch.save(checkpoint, path)
    assert segment(model=folder).summary["provenance"]["model"]["trainer"] == "MyOwnTrainer"


def test_a_checkpoint_that_would_run_code_is_refused(refused, tmp_path):
    class Touches:
        def __reduce__(self):
            return Path.touch, (tmp_path / "ran",)

    refused("could run code", model=toys.threshold_model(tmp_path / "model", logging=Touches()))
    assert not (tmp_path / "ran").exists()


def test_broken_checkpoints_are_refused_by_name(refused, copy):
    whole = (path := copy / "fold_1" / "checkpoint_final.pth").read_bytes()
    for content, words in (
        (whole[:5000], "truncated"),
        (b"", "truncated"),
        (b"version https://git-lfs.github.com/spec/v1\n", "Git LFS"),
    ):
        path.write_bytes(content)
        refused(words, model=copy)


@pytest.mark.parametrize(
    ("change", "words"),
    [
        (lambda c: c.update(previous_stage="3d_lowres"), "cascade"),
        (lambda c: c["architecture"].update(network_class_name="mine.Transformer"), "custom network, mine.Transformer"),
        (lambda c: c["architecture"]["arch_kwargs"].update(nonlin="os.getcwd"), "the layer os.getcwd"),
        (lambda c: c["architecture"]["arch_kwargs"].update(features_per_stage=[4, 8, 16]), "do not fit"),
        (lambda c: c.update(normalization_schemes=["Mine", "Mine"]), "custom normalisation"),
        (lambda c: c.update(inherits_from="3d_fullres"), "does not define"),
        (lambda c: c.pop("spacing"), "'spacing' is missing"),
    ],
)
def test_models_that_cannot_be_run_are_refused_by_name(refused, copy, change, words):
    edit_plans(copy, change)
    refused(words, model=copy)


def test_nnunet_v1_is_refused_by_name(refused, copy):
    (copy / "plans.json").rename(copy / "plans.pkl")
    refused("nnU-Net v1", model=copy)


@pytest.mark.parametrize("names", [("CT", "CT"), ("CT", "noNorm"), ("PET", "CT")])
def test_unclear_channels_are_asked_for_once(own_home, cli, segment, refused, tmp_path, names):
    folder = toys.threshold_model(tmp_path / "model", channels=names)
    refused("uqseg models set", model=folder)
    assert cli("models", "set", folder, channels="ct,ct").status == 2
    assert cli("models", "set", folder, channels="CT, PET").status == 0
    assert len(segment(model=folder.rename(tmp_path / "moved")).rows) == 3
    assert "ct, pet" in cli("models", "show", tmp_path / "moved").out


def test_lesion_labels_and_orientation_are_asked_for_when_unclear(own_home, cli, segment, refused, tmp_path):
    folder = toys.threshold_model(tmp_path / "model", labels={"background": 0, "a": 1, "b": 2}, mirror=(0, 1))
    refused("(1 a, 2 b)", model=folder)
    cli("models", "set", folder, lesion_labels=2)
    refused("--orientation", model=folder)
    assert cli("models", "set", folder, orientation="LRS").status == 2
    cli("models", "set", folder, orientation="ras")
    assert len(segment(model=folder).rows) == 3


@pytest.mark.parametrize(
    ("labels", "expected"),
    [
        ({"liver": 1, "Liver_Tumor": 2}, (2,)),
        ({"anything": 1}, (1,)),
        ({"masseter": 1, "non-tumour": 2, "tumour bed": 3}, None),
        ({"kidney": [1, 2, 3], "masses": [2, 3], "tumor": 2}, (2, 3)),
    ],
)
def test_lesion_labels_follow_their_names(labels, expected):
    dataset = {"channel_names": {"0": "CT"}, "labels": {"background": 0, **labels}, "regions_class_order": [1, 3, 2]}
    assert Dataset.from_json(dataset).evident_lesion_labels() == expected


def test_a_download_is_installed_only_whole_and_only_after_its_terms(own_home, cli, segment, model):
    for content, cut_at, words in (
        (zipped(model), 3000, "broke off"),
        (zipped(model, ["../up"]), None, "leaves the archive"),
        (b"<html>", None, "zip"),
    ):
        with serving(content, cut_at=cut_at) as url:
            ran = cli("models", "download", "lyroi", url=url, accept_terms=True)
        assert ran.status in (1, 2)
        assert words in ran.err
        assert "(downloaded)" not in cli("models", "list").out
    with serving(zipped(model)) as url:
        ran = cli("models", "download", "lyroi", url=url)
        assert (ran.status, "CC BY-SA" in ran.out) == (2, True)
        assert cli("models", "download", "lyroi", url=url, accept_terms=True).status == 0
    assert "lyroi (downloaded)" in cli("models", "list").out
    assert len(segment(model="lyroi").rows) == 3


@settings(derandomize=True, deadline=None, max_examples=300)
@given(st.sampled_from(["plans.json", "dataset.json", "uqseg.json"]), st.integers(0, 10**6))
@example("plans.json", 5316)  # a stride below 1
def test_a_mangled_file_either_runs_or_is_refused(tmp_path_factory, model, name, seed):
    folder = shutil.copytree(model, tmp_path_factory.mktemp("mangled") / "model")
    (folder / "uqseg.json").write_text(
        '{"format_version": 1, "channels": ["ct", "pet"], "lesion_labels": [1], "orientation": "LPS"}'
    )
    (folder / name).write_text(json.dumps(mutated(json.loads((folder / name).read_text()), seed)))
    ct, pet = toys.toy_scan(shape=(12, 14, 14))
    try:
        result = uqseg.segment(folder, ct=ct, pet=pet, fast=True)
    except uqseg.InputError as error:
        assert len(str(error).splitlines()) == 1
    else:
        assert result.withheld or np.isfinite(result.maps["uncertainty"].array).all()


def _with_channels(folder, names, statistics):
    plans, dataset = (json.loads((folder / f"{name}.json").read_text()) for name in ("plans", "dataset"))
    known = plans["foreground_intensity_properties_per_channel"]
    plans["foreground_intensity_properties_per_channel"] = statistics(known)
    (folder / "plans.json").write_text(json.dumps(plans))
    (folder / "dataset.json").write_text(json.dumps(dataset | {"channel_names": dict(zip("01", names, strict=True))}))
    return folder


def test_a_pet_that_comes_first_is_fed_and_offered_first(tmp_path):
    def swapped(known):
        return {"0": known["1"], "1": known["0"]}

    named = _with_channels(toys.threshold_model(tmp_path / "named"), ("PET", "CT"), swapped)
    assert uqseg.load_model(named).roles == ("pet", "ct")
    unnamed = _with_channels(toys.threshold_model(tmp_path / "unnamed"), ("CT", "CT"), swapped)
    with pytest.raises(uqseg.InputError, match=r"--channels pet,ct$"):
        _ = uqseg.load_model(unnamed).roles


def test_a_model_of_bq_per_ml_is_never_fed_suv(tmp_path, scan):
    def in_bqml(known):
        return known | {"1": {name: 3000 * value for name, value in known["1"].items()}}

    model = _with_channels(toys.threshold_model(tmp_path), ("CT", "PET"), in_bqml)
    with pytest.raises(uqseg.InputError, match="trained on PET in Bq/ml"):
        uqseg.segment(model, **scan)
    assert (
        len(uqseg.segment(model, ct=scan["ct"], pet=uqseg.Volume(3000 * scan["pet"].array, scan["pet"].grid)).table)
        == 3
    )


def test_a_checkpoint_with_a_zeroed_sector_is_refused(tmp_path):
    file = toys.threshold_model(tmp_path, folds=(0,)) / "fold_0" / "checkpoint_final.pth"
    weights = torch.load(file)["network_weights"]["decoder.stages.1.convs.0.conv.weight"].numpy().tobytes()
    file.write_bytes(file.read_bytes().replace(weights, bytes(512) + weights[512:]))
    with pytest.raises(uqseg.InputError, match="damaged"):
        uqseg.load_model(tmp_path)


def test_a_fold_without_its_checkpoint_is_refused_unless_it_is_left_out(tmp_path):
    (toys.threshold_model(tmp_path) / "fold_0" / "checkpoint_final.pth").unlink()
    with pytest.raises(uqseg.InputError, match=r"fold_0 .* has no checkpoint_final\.pth; .* --folds 1"):
        uqseg.load_model(tmp_path)
    assert list(uqseg.load_model(tmp_path, folds=[1]).sha256) == ["1"]


def test_setting_a_model_mends_its_damaged_settings(own_home, cli, model):
    assert cli("models", "set", model, tracers="fdg").status == 0
    next(own_home.glob("models/*/uqseg.json")).write_text("")
    assert cli("models", "set", model, tracers="DCFPyL").status == 0
    assert uqseg.load_model(model).settings.tracers == ("PSMA",)


@pytest.mark.parametrize(
    ("hint", "is_asked"),
    [
        ({"original_median_spacing_after_transp": [5, 1, 1], "transpose_forward": [2, 0, 1]}, True),
        ({"original_median_shape_after_transp": [100, 330, 128]}, True),
        ({"original_median_spacing_after_transp": [0.8, 0.5, 0.8], "transpose_forward": [1, 0, 2]}, False),
    ],
)
def test_a_fully_mirrored_model_is_asked_its_orientation_if_its_files_may_not_be_axial(tmp_path, hint, is_asked):
    plans, dataset = toys.toy_plans()
    model = uqseg.load_model(toys.write_model(tmp_path, plans | hint, dataset))
    assert (model.settings.orientation is None) == is_asked
