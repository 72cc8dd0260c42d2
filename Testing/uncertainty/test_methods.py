import copy
import json

import numpy as np
import pytest
import torch
from scipy.special import entr

import toys
import uqseg
from uqseg.model.nnunet.architecture import build_network
from uqseg.model.nnunet.configuration import resolve_configuration
from uqseg.model.passes import mirrors_of
from uqseg.pipeline.inputs import gather_scan
from uqseg.pipeline.segmenter import Segmenter
from uqseg.uncertainty.methods import METHOD_NAMES

RESENC = "dynamic_network_architectures.architectures.unet.ResidualEncoderUNet"


def random_model(folder, kind, folds=(0,), patch=(16, 16, 16)):
    plans, dataset = toys.toy_plans(patch=patch, labels={"background": 0, "organ": 1, "tumour": 2})
    configuration = plans["configurations"]["3d_fullres"]
    sizes = configuration["architecture"]["arch_kwargs"]
    if kind == "ResEnc":
        configuration["architecture"]["network_class_name"] = RESENC
        sizes |= {"n_blocks_per_stage": sizes.pop("n_conv_per_stage"), "n_conv_per_stage_decoder": [1, 1]}
    elif kind == "regions":
        dataset |= {"labels": {"background": 0, "organ": [1, 2], "tumour": 2}, "regions_class_order": [1, 2]}
    elif kind == "2d":
        configuration |= {"patch_size": [16, 16], "spacing": [4, 4]}
        sizes |= {
            "conv_op": "torch.nn.Conv2d",
            "norm_op": "torch.nn.InstanceNorm2d",
            "kernel_sizes": 3,
            "strides": [1, 2, 2],
        }
    elif kind == "anisotropic":
        sizes["kernel_sizes"] = [[1, 3, 3], [3, 3, 3], [3, 3, 3]]
    elif kind == "batch norm":
        sizes["norm_op"] = "torch.nn.BatchNorm3d"
    elif kind == "dropout":
        sizes |= {"dropout_op": "torch.nn.Dropout3d", "dropout_op_kwargs": {"p": 0.2}}
    return toys.write_model(
        folder,
        plans,
        dataset,
        folds=folds,
        adjust=lambda net, _: (
            net.decoder.seg_layers[-1].bias.zero_().__setitem__(-1, 0.1 if kind == "batch norm" else 0)
        ),
    )


def stock_networks(folder):
    """As the network library builds them, with none of our layers."""
    model = uqseg.load_model(folder)
    for file in sorted(folder.glob("fold_*/*.pth")):
        configuration = resolve_configuration(copy.deepcopy(model.folder.plans), "3d_fullres")
        network = build_network(configuration, channels=2, heads=len(model.dataset.head_labels))
        network.load_state_dict(torch.load(file)["network_weights"])
        yield network.eval()


def evidence_of(folder, shape=(16, 16, 16), **options):
    segmenter = Segmenter(folder, uqseg.Options(**options))
    ct, pet = toys.toy_scan(shape=shape, noise=0.3)
    return segmenter.evidence(gather_scan(segmenter.model, ct=ct, pet=pet))


def test_each_measure_is_its_definition(tmp_path):
    folder = random_model(tmp_path, "plain", folds=(0, 1, 2))
    evidence = evidence_of(folder)
    image, lesions = evidence.prepared.image[None], evidence.lesions
    with torch.no_grad():
        logits = torch.stack(
            [torch.cat([net(image.flip(m)).flip(m) for m in mirrors_of((0, 1, 2))]) for net in stock_networks(folder)]
        )
    probability = logits.mean((0, 1)).softmax(0)[2].numpy()
    maps = {
        "entropy": entr(probability) + entr(1 - probability),
        "tta": logits.softmax(2)[:, :, 2].var(1, correction=0).mean(0).sqrt().numpy(),
        "ensemble": logits.mean(1).softmax(1)[:, 2].std(0, correction=0).numpy(),
    }
    assert len(lesions) > 1
    for name, expected in maps.items():
        assert np.allclose(evidence.voxel_map(name), expected, atol=5e-4)
        assert evidence.scan_score(name) == pytest.approx(
            expected.sum() / (logits.mean((0, 1)).argmax(0) == 2).sum().item(), rel=1e-3
        )
    maps |= {"mean-probability": probability, "kl": probability * np.log(3 * probability) / np.log(3)}
    for name, expected in maps.items():
        assert evidence.scores(name) == pytest.approx([expected[*voxels.T].mean() for voxels in lesions], abs=5e-4)


@pytest.mark.parametrize("kind", ["plain", "ResEnc", "regions", "2d", "dropout"])
def test_every_method_runs_on_every_network_and_none_changes_the_mask(tmp_path, kind):
    model, (ct, pet) = uqseg.load_model(random_model(tmp_path, kind, folds=(0, 1))), toys.toy_scan(shape=(12, 20, 16))
    results = [uqseg.segment(model, ct=ct, pet=pet, method=method, dropout_passes=4) for method in METHOD_NAMES]
    for method, result in zip(METHOD_NAMES, results, strict=True):
        assert np.array_equal(result.lesion_ids.array, results[0].lesion_ids.array)
        assert ("uncertainty" not in result.maps) == (method in ("kl", "mean-probability", "local-gradients"))
        assert min(abs(row["uncertainty"]) for row in result.table) > 0


@pytest.mark.parametrize("method", sorted(set(METHOD_NAMES) - {"combined"}))
def test_the_borderline_lesion_is_the_least_certain_by_every_method(segment, method):
    scores = [float(row["uncertainty"]) for row in segment(method=method).rows]
    assert scores[2] > max(scores[:2])


def plain_local_gradients(folder, evidence, names, target):
    """The oracle: the whole network's backward pass for each lesion, as in the thesis."""
    (network,) = stock_networks(folder)
    blocks = (
        [network.decoder.stages[int(name[0])].convs[int(name[2])] for name in names]
        if names
        else network.decoder.stages[-1].convs
    )
    parameters, image = [p for block in blocks for p in block.parameters()], evidence.prepared.image
    flat = evidence.model.plans.rank == 2
    scores = []
    for voxels in evidence.lesions:
        logits = network(image.transpose(0, 1)).transpose(0, 1) if flat else network(image[None])[0]
        probability = (logits[1].sigmoid() if evidence.model.dataset.has_regions else logits.softmax(0)[2])[*voxels.T]
        value = probability * (3 * probability).log() if target == "kl" else probability
        scores.append(sum(part.abs().sum().item() for part in torch.autograd.grad(value.mean(), parameters)))
    return scores


@pytest.mark.parametrize(
    ("kind", "names", "target"),
    [
        *((kind, None, "kl") for kind in ("plain", "ResEnc", "regions", "2d", "anisotropic", "batch norm", "dropout")),
        ("plain", None, "mean-probability"),
        *(("plain", names, "kl") for names in (["1-0"], ["1-1"], ["0-0"], ["0-0", "1-1"])),
    ],
)
def test_local_gradients_agree_with_plain_autograd(tmp_path, kind, names, target):
    folder = random_model(tmp_path, kind, patch=(24, 24, 24))
    shape = (5, 16, 16) if kind == "2d" else (24, 24, 24)
    evidence = evidence_of(folder, shape, mirror=False, gradient_blocks=names, gradient_target=target)
    assert len(evidence.lesions) > 0
    assert evidence.scores("local-gradients") == pytest.approx(
        plain_local_gradients(folder, evidence, names, target), rel=0.01
    )


def test_one_seed_gives_one_result_and_inserted_dropout_is_declared(segment):
    state = torch.get_rng_state()
    first, again, other = (segment(method="dropout", seed=seed) for seed in (1, 1, 2))
    assert (first.rows, first.summary["totals"]) == (again.rows, again.summary["totals"])
    assert first.rows != other.rows
    assert "inserted at test time" in first.out
    assert torch.equal(state, torch.get_rng_state())


def test_zero_spread_is_never_shown_as_certainty(own_home, segment, refused, tmp_path):
    refused("two folds or more", method="ensemble", folds="0")
    refused("switched off", method="tta", no_mirror=True)
    refused("has no block 7-0", method="local-gradients", gradient_blocks="7-0")
    folder = toys.threshold_model(tmp_path / "model", mirror=())
    (folder / "fold_1" / "checkpoint_final.pth").write_bytes((folder / "fold_0" / "checkpoint_final.pth").read_bytes())
    (folder / "uqseg.json").write_text(json.dumps({"format_version": 1, "orientation": "LPS"}))
    refused("without mirroring", model=folder, method="tta")
    refused("same weights", model=folder, method="ensemble")
    assert not {"tta", "ensemble"} & set(segment(model=folder).rows[0])


def test_a_long_faint_lesion_is_doubted_more_than_a_round_clear_one_and_says_why(model):
    streak = [((20, 22, x), 0.5, 4.6) for x in range(6, 26)]
    ct, pet = toys.toy_scan(blobs=[toys.BLOBS[0], *streak])
    clear, faint = uqseg.segment(model, ct=ct, pet=pet).table
    assert (clear["level"], faint["level"]) == ("confident", "doubtful")
    assert "long or flat" in faint["reason"]


def test_a_region_just_below_the_threshold_is_listed_apart(segment):
    ran = segment()
    (region,) = ran.summary["tables"]["possibly_missed"]["rows"]
    missed, lesions = (
        uqseg.read_volume(ran.folder / f"{name}.nii.gz").array for name in ("possibly_missed", "lesions")
    )
    assert missed[toys.BLOBS[3][0]] == region["id"]
    assert not lesions[missed > 0].any()
    assert ran.summary["totals"]["lesion_count"] == 3
