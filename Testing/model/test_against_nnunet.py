"""nnU-Net's own predictor is the oracle."""

import json

import numpy as np
import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st
from skimage.transform import resize

import nnunet_peer
import toys
import uqseg
from shared_data import DATA, LIVER_MODEL, needs_shared
from uqseg.imaging.orientation import AxisOrder
from uqseg.model.cpu import slabs, upsampling
from uqseg.model.cpu.layers import InstanceNorm
from uqseg.model.nnunet.folder import STARTER_FOLDER
from uqseg.model.predict import Inference
from uqseg.model.prepare import prepare
from uqseg.model.resize import Resize
from uqseg.pipeline.inputs import gather_scan

KINDS = {
    "new format, four channels": ("autopet4_baseline", "3d_fullres", {}),
    "low resolution": ("kits23_regions_cascade", "3d_lowres", {}),
    "regions, masked z-score": ("brats21_regions", "3d_fullres", {}),
    "ResEnc": ("msd_braintumour_resenc_l", "3d_fullres", {}),
    "ResEnc 2d": ("msd_braintumour_resenc_l", "2d", {}),
    "old format, anisotropic": ("flare23_pancancer", "3d_fullres", {}),
    "old format 2d": ("stenunet_2d", "2d", {}),
    "transposed": (
        "flare23_pancancer",
        "3d_fullres",
        {"transpose_forward": [2, 0, 1], "transpose_backward": [1, 2, 0]},
    ),
    "reorienting reader": ("autopet4_baseline", "3d_fullres", {"image_reader_writer": "NibabelIOWithReorient"}),
}


def shrunk(name, configuration):
    """Real plans, with fewer stages and features."""
    plans, dataset = (
        json.loads((DATA / "nnunet_plans" / name / f"{n}.json").read_text()) for n in ("plans", "dataset")
    )
    chosen = plans["configurations"][configuration]
    sizes = chosen["architecture"]["arch_kwargs"] if "architecture" in chosen else chosen
    for key in (
        "kernel_sizes",
        "strides",
        "n_conv_per_stage",
        "n_blocks_per_stage",
        "conv_kernel_sizes",
        "pool_op_kernel_sizes",
        "n_conv_per_stage_encoder",
    ):
        sizes |= {key: sizes[key][:3]} if key in sizes else {}
    sizes["n_conv_per_stage_decoder"] = sizes["n_conv_per_stage_decoder"][:2]
    sizes |= (
        {"n_stages": 3, "features_per_stage": [4, 6, 8]} if "architecture" in chosen else {"UNet_base_num_features": 4}
    )
    chosen["patch_size"] = [12, 16, 20][-len(chosen["patch_size"]) :]
    return plans | {"image_reader_writer": "SimpleITKIO"}, dataset | {"file_ending": ".nii.gz"}


def assert_same_as_nnunet(folder, spacing_mm, tmp_path):
    model, rng = uqseg.load_model(folder), np.random.default_rng(0)
    files = []
    for channel in range(len(model.plans.channels)):
        array = np.pad(resize(rng.normal(30, 150, (6, 8, 9)), (13, 24, 27), order=3), ((1, 0), (2, 1), (0, 3)))
        array[:, :6, :5] = 0
        files.append(
            toys.save(
                uqseg.Volume(array.astype(np.float32), uqseg.Grid.axial(array.shape, spacing_mm)),
                tmp_path / f"{channel}.nii.gz",
            )
        )
    (folder / "uqseg.json").write_text(
        json.dumps(
            {
                "format_version": 1,
                "lesion_labels": [1],
                "channels": ["other"] * len(files),
                "orientation": model.settings.orientation or "LPS",
            }
        )
    )
    model = uqseg.load_model(folder)
    prepared = prepare(gather_scan(model, images=files), model)
    logits = torch.cat(list(Inference(model, prepared, uqseg.Options()).logits()), 1)

    peer = nnunet_peer.predictor(folder, [0, 1])
    image, properties = nnunet_peer.read(peer, files)
    preprocessor = peer.configuration_manager.preprocessor_class(verbose=False)
    expected, _, _ = preprocessor.run_case_npy(
        image, None, dict(properties), peer.plans_manager, peer.configuration_manager, peer.dataset_json
    )
    assert np.allclose(prepared.image, expected, atol=1e-4 * expected.std())
    # nnU-Net blends in float16, whose weights run out of digits in the volume's corners.
    difference = (logits - peer.predict_logits_from_preprocessed_data(torch.from_numpy(expected))).abs()
    assert difference.quantile(0.9) < 0.005 * logits.std()
    assert difference[:, logits.shape[1] // 2, 3:-3, 3:-3].max() < 0.02 * logits.std()
    ours = uqseg.segment(model, images=files, keep_flagged=True).maps["labels"]
    ours = AxisOrder.towards(ours.grid, model.orientation).view(ours.array)
    assert len(np.unique(ours)) > 1
    assert (ours == peer.predict_single_npy_array(image, properties)).mean() > 0.98


@needs_shared
@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize("stretch", [(1.3, 0.8, 0.9), (2.9, 0.6, 0.6)], ids=["thin slices", "thick slices"])
def test_input_logits_and_labels_for_each_kind_of_plans(tmp_path, kind, stretch):
    name, configuration, changes = KINDS[kind]
    plans, dataset = shrunk(name, configuration)
    folder = toys.write_model(tmp_path / "model", plans | changes, dataset, configuration=configuration, folds=(0, 1))
    assert_same_as_nnunet(folder, np.multiply(stretch, plans["configurations"][configuration]["spacing"][-1]), tmp_path)


@pytest.mark.parametrize("scheme", ["NoNormalization", "RescaleTo01Normalization"])
def test_torch_resampling_batch_norm_and_the_other_normalisations(tmp_path, scheme):
    plans, dataset = toys.toy_plans(channels=("T1",), norm="BatchNorm3d", nonlin="torch.nn.ReLU")
    configuration = plans["configurations"]["3d_fullres"]
    for kind in ("data", "probabilities"):
        configuration |= {
            f"resampling_fn_{kind}": "resample_torch_fornnunet",
            f"resampling_fn_{kind}_kwargs": {"is_seg": False},
        }
    configuration["normalization_schemes"] = [scheme]

    def balance(network, fold):
        first, (gain, shift) = (
            network.encoder.stages[0][0].convs[0],
            {"NoNormalization": (2, 0)}.get(scheme, (300, 0.45)),
        )
        first.conv.weight *= gain
        first.conv.bias -= shift * first.conv.weight.sum((1, 2, 3, 4))
        logits = network.eval()(shift + (100 if gain == 2 else 0.05) * torch.randn(1, 1, 16, 16, 16))
        logits = logits[0] if isinstance(logits, list) else logits
        network.decoder.seg_layers[-1].bias -= logits[0].flatten(1).median(1).values

    assert_same_as_nnunet(
        toys.write_model(tmp_path / "model", plans, dataset, folds=(0, 1), adjust=balance), (5, 3, 3.5), tmp_path
    )


@needs_shared
@pytest.mark.parametrize(
    ("folder", "folds", "mirror", "images"),
    [
        (LIVER_MODEL, [0], False, "liver_ct/test/images/liver_000_*"),
        (STARTER_FOLDER, [0, 1, 2], True, "sarcoma_petct/test/images/*_032_*"),
    ],
    ids=["liver", "starter"],
)
def test_the_mask_of_a_real_scan(folder, folds, mirror, images):
    files = sorted(DATA.glob(images))
    ours = uqseg.segment(folder, images=files, folds=folds, mirror=mirror).maps["labels"].array
    theirs = nnunet_peer.labels(nnunet_peer.predictor(folder, folds, mirror=mirror), files)
    assert theirs.any()
    for label in range(1, theirs.max() + 1):
        assert nnunet_peer.dice(ours == label, theirs == label) >= 0.99


@settings(derandomize=True, deadline=None, max_examples=40)
@given(st.integers(0, 10**6), st.sampled_from([1, 3]))
def test_streamed_resizing_is_scikit_images(seed, order):
    rng = np.random.default_rng(seed)
    array, shape = rng.normal(size=rng.integers(2, 40, 3)).astype(np.float32), rng.integers(1, 40, 3).tolist()
    parts = torch.from_numpy(array)[None].split(int(rng.integers(1, 9)), 1)
    result = torch.cat([block for _, block in Resize(array.shape, shape, [order] * 3).stream(iter(parts))], 1)[0]
    assert np.allclose(result, resize(array, shape, order, mode="edge", anti_aliasing=False, clip=False), atol=1e-4)


@pytest.mark.parametrize("strides", [(2, 2, 2), (1, 2, 2), (2, 2, 1)])
@pytest.mark.parametrize("kernel", [(3, 3, 3), (1, 3, 3), (5, 3, 1)])
@pytest.mark.parametrize("slab_bytes", [1, 10**9])
def test_the_cpu_kernels_pass_is_the_plain_pass(tmp_path, monkeypatch, strides, kernel, slab_bytes):
    plans = toys.toy_plans(patch=(28, 8, 12), strides=[[1, 1, 1], strides, [2, 2, 2]], kernel_sizes=[kernel] * 3)
    model = uqseg.load_model(toys.write_model(tmp_path, *plans))
    monkeypatch.setattr(slabs, "SLAB_BYTES", slab_bytes)
    monkeypatch.setattr(upsampling, "_FUSE_FROM", 1)
    (network,) = model.networks
    patch = network.as_input(torch.randn(1, 2, 28, 8, 12))
    plain = network.logits(patch)  # as it runs where gradients may be wanted
    with torch.no_grad():
        assert torch.allclose(network.logits(patch), plain, atol=1e-4)


def test_instance_norm_stays_exact_on_a_tile_of_air():
    air = (5 + 0.01 * torch.randn(1, 8, 64, 64, 64)).contiguous(memory_format=torch.channels_last_3d)
    expected = torch.nn.functional.instance_norm(air.double())
    with torch.no_grad():
        assert (InstanceNorm(torch.nn.InstanceNorm3d(8))(air) - expected).abs().max() < 1e-3


def test_a_z_scored_ct_keeps_its_padding_as_in_nnunet(tmp_path, scan):
    plans, dataset = toys.toy_plans(channels=("CT",))
    plans["configurations"]["3d_fullres"]["normalization_schemes"] = ["ZScoreNormalization"]
    folder, ct = toys.write_model(tmp_path / "model", plans, dataset), scan["ct"]
    padded = np.where(np.hypot(*np.indices((32, 32)) - 15.5) > 16, -3024, ct.array).astype(np.int16)
    file = toys.save(uqseg.Volume(padded, ct.grid), tmp_path / "ct.nii.gz")
    model, peer = uqseg.load_model(folder), nnunet_peer.predictor(folder, [0])
    expected, _, _ = peer.configuration_manager.preprocessor_class(verbose=False).run_case(
        [str(file)], None, peer.plans_manager, peer.configuration_manager, peer.dataset_json
    )
    assert np.allclose(prepare(gather_scan(model, ct=file), model).image, expected, atol=1e-4)
