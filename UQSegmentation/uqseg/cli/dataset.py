"""`uqseg dataset`."""

from __future__ import annotations

import argparse

import uqseg
from uqseg.cli.arguments import add_out, user_path
from uqseg.cli.console import progress_bar


def add_to(commands: argparse._SubParsersAction) -> None:
    parser = commands.add_parser("dataset", help="write a batch's fully reviewed cases as an nnU-Net dataset")
    parser.add_argument("batch", type=user_path, metavar="BATCH", help="the folder of a batch")
    add_out(parser, "a new folder, which nnU-Net wants named like Dataset501_Mine")
    parser.set_defaults(run=run)


def run(arguments: argparse.Namespace) -> int:
    with progress_bar() as progress:
        made = uqseg.write_dataset(arguments.batch, out=arguments.out, progress=progress)
    for name, why in made.left_out.items():
        print(f"Left out {name}: {why}")
    print(f"{len(made.cases)} of {len(made.cases) + len(made.left_out)} cases are in {arguments.out}")
    return 0
