"""Build the network that a configuration describes. A name in the plans is looked up in a list, never imported."""

from __future__ import annotations

from typing import Any

from dynamic_network_architectures.architectures.unet import PlainConvUNet, ResidualEncoderUNet
from torch import nn

from uqseg.errors import InputError

_NETWORKS = {network.__name__: network for network in (PlainConvUNet, ResidualEncoderUNet)}
_LAYERS = {
    *(f"{kind}{rank}d" for kind in ("Conv", "InstanceNorm", "BatchNorm", "Dropout") for rank in (2, 3)),
    *("Dropout", "LeakyReLU", "ReLU", "GELU", "ELU", "SiLU", "Mish"),
}


def build_network(configuration: dict[str, Any], *, channels: int, heads: int) -> nn.Module:
    """The untrained network of one configuration of `plans.json`, in either format."""
    architecture = configuration.get("architecture") or _from_old_format(configuration)
    name = architecture["network_class_name"]
    package, _, short_name = name.rpartition(".")
    if short_name not in _NETWORKS or not package.startswith("dynamic_network_architectures."):
        raise InputError(f"The model uses a custom network, {name}; only {' and '.join(_NETWORKS)} can be run.")
    arguments = dict(architecture["arch_kwargs"])
    for key in architecture["_kw_requires_import"]:
        if arguments.get(key) is not None:
            arguments[key] = _layer(arguments[key])
    arguments["deep_supervision"] = False
    return _NETWORKS[short_name](input_channels=channels, num_classes=heads, **arguments)


def _layer(name: str) -> type[nn.Module]:
    short_name = name.rpartition(".")[2]
    if short_name not in _LAYERS or not name.startswith("torch.nn."):
        raise InputError(f"The model uses a custom network with the layer {name}; only nnU-Net's own can be run.")
    return getattr(nn, short_name)


def _from_old_format(configuration: dict[str, Any]) -> dict[str, Any]:
    """Plans from before nnU-Net 2.3 list the sizes only."""
    name, depths = configuration["UNet_class_name"], configuration["n_conv_per_stage_encoder"]
    first, most = configuration["UNet_base_num_features"], configuration["unet_max_num_features"]
    rank = len(configuration["patch_size"])
    return {
        "network_class_name": f"dynamic_network_architectures.architectures.unet.{name}",
        "_kw_requires_import": ["conv_op", "norm_op", "nonlin"],
        "arch_kwargs": {
            "n_stages": len(depths),
            "n_conv_per_stage" if name == "PlainConvUNet" else "n_blocks_per_stage": depths,
            "n_conv_per_stage_decoder": configuration["n_conv_per_stage_decoder"],
            "features_per_stage": [min(first << stage, most) for stage in range(len(depths))],
            "kernel_sizes": configuration["conv_kernel_sizes"],
            "strides": configuration["pool_op_kernel_sizes"],
            "conv_op": f"torch.nn.Conv{rank}d",
            "conv_bias": True,
            "norm_op": f"torch.nn.InstanceNorm{rank}d",
            "norm_op_kwargs": {"eps": 1e-5, "affine": True},
            "nonlin": "torch.nn.LeakyReLU",
            "nonlin_kwargs": {"inplace": True},
        },
    }
