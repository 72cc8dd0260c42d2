"""`uqseg models`."""

from __future__ import annotations

import argparse
import sys
from dataclasses import replace

import uqseg
from uqseg.cli.arguments import comma_list, name_list, number_list, user_path
from uqseg.cli.console import progress_bar
from uqseg.errors import InputError
from uqseg.model.catalogue import CATALOGUE, ORGAN_MODEL


def add_to(commands: argparse._SubParsersAction) -> None:
    parser = commands.add_parser("models", help="download or check a model, or say what its folder leaves unclear")
    parser.set_defaults(run=run_list)
    actions = parser.add_subparsers(metavar="ACTION")
    actions.add_parser("list", help="list the public models that can be downloaded").set_defaults(run=run_list)
    fetch = actions.add_parser("download", help="download one, after showing its terms")
    fetch.add_argument("name", choices=CATALOGUE)
    fetch.add_argument("--accept-terms", action="store_true", help="do not ask")
    fetch.add_argument("--url", help="a mirror to take it from")
    fetch.set_defaults(run=run_download)
    show = actions.add_parser("show", help="check a model and show its settings")
    answer = actions.add_parser("set", help="save settings for a model, for this user")
    for action, run in ((show, run_show), (answer, run_set)):
        action.add_argument("model", metavar="MODEL", help="an nnU-Net v2 folder or zip, or 'starter'")
        action.set_defaults(run=run)
    answer.add_argument("--channels", type=comma_list, metavar="ct,pet", help="ct, pet or other for each channel")
    answer.add_argument("--lesion-labels", type=number_list, metavar="1,2", help="the labels that are lesions")
    answer.add_argument("--orientation", type=str.upper, metavar="LPS", help="where the training files' axes point")
    answer.add_argument("--tracers", type=comma_list, metavar="FDG,PSMA", help="those that it was trained on")
    answer.add_argument("--crop-to", type=name_list, metavar="liver", help="the organs that it was trained on crops of")
    answer.add_argument("--crop-margin-mm", type=float, metavar="X", help="how far around them (default: 10)")
    answer.add_argument("--organ-model", type=model_path, metavar="MODEL", help="finds them where no --organs is given")


def model_path(text: str) -> str:
    return text if text in CATALOGUE else str(user_path(text).absolute())


def run_list(arguments: argparse.Namespace) -> int:
    print("starter: a small FDG PET/CT model that is always here. For trying out, not for patients.")
    for name, entry in CATALOGUE.items():
        title = f"{name} (downloaded)" if entry.path.is_file() else name
        print(f"\n{title}: {entry.describe()}")
    return 0


def run_download(arguments: argparse.Namespace) -> int:
    entry = replace(CATALOGUE[arguments.name], url=arguments.url or CATALOGUE[arguments.name].url)
    print(entry.describe())
    if not (arguments.accept_terms or (sys.stdin.isatty() and input("Download it? [y/N] ").lower() in ("y", "yes"))):
        raise InputError("Nothing was downloaded; to agree to its terms, add --accept-terms.")
    from uqseg.model.download import download

    with progress_bar() as progress:
        download(entry, progress)
    print(f"Use it with {'--organs' if entry.name == ORGAN_MODEL else '--model'} {entry.name}")
    return 0


def run_show(arguments: argparse.Namespace) -> int:
    from uqseg.model.settings import list_labels

    model = uqseg.load_model(arguments.model)
    settings = model.settings
    lines = {
        "Model": f"{model.name}, {model.configuration}, {model.trainer}",
        "Folds": ", ".join(model.sha256),
        "Channels": ", ".join(model.dataset.channel_names),
        "Their roles": ", ".join(settings.channels or ["unclear"]),
        "Labels": list_labels(model.dataset),
        "Lesion labels": ", ".join(map(str, settings.lesion_labels or ["unclear"])),
        "Orientation": settings.orientation or "unclear",
        "Tracers": ", ".join(settings.tracers or ()),
        "First stage": model.previous and model.previous.configuration,
        "Cropped to": settings.crop_to and f"{', '.join(settings.crop_to)}, and {settings.margin_mm:g} mm",
        "Notice": " ".join(filter(None, [settings.notice, *model.folder.notes])),
    }
    print(*(f"{name + ':':15}{value}" for name, value in lines.items() if value), sep="\n")
    return 0


def run_set(arguments: argparse.Namespace) -> int:
    from uqseg.model.nnunet.folder import find_model
    from uqseg.model.settings import ModelSettings, save_settings

    answers = ModelSettings.from_json(vars(arguments))
    print(f"Saved in {save_settings(find_model(arguments.model), answers)}")
    return 0
