"""`uqseg simulate`."""

from __future__ import annotations

import argparse

import uqseg
from uqseg.cli.arguments import add_device, add_out, comma_list, number_list, user_path
from uqseg.cli.console import print_table, progress_bar


def add_to(commands: argparse._SubParsersAction) -> None:
    parser = commands.add_parser("simulate", help="run the slice loop against known labels, and plot Dice by slices")
    parser.add_argument("--scans", type=user_path, required=True, metavar="DIR", help="files named CASE_0000.nii.gz")
    parser.add_argument("--labels", type=user_path, required=True, metavar="DIR", help="true labels, named CASE.nii.gz")
    add_out(parser, "folder for the tables and the plot")
    parser.add_argument("--label", type=number_list, metavar="1,2", help="the labels of the structure (default: all)")
    parser.add_argument("--channels", type=number_list, metavar="1", help="the channels to use (default: all)")
    methods = "from default, oblique, clicks, paper, paper-oblique, ensemble and random"
    parser.add_argument("--methods", type=comma_list, metavar="default,paper", help=methods)
    parser.add_argument("--slices", type=int, metavar="N", help="how many slices or clicks (default: 10)")
    parser.add_argument("--sloppiness-mm", type=float, metavar="X", help="move each contour in and out by so much")
    parser.add_argument("--fields", action="store_true", help="also assess the paper's uncertainty fields")
    parser.add_argument("--seed", type=lambda text: abs(int(text)), metavar="N")
    add_device(parser)
    parser.set_defaults(run=run)


def run(arguments: argparse.Namespace) -> int:
    given = {name: value for name, value in vars(arguments).items() if name != "run" and value is not None}
    with progress_bar() as progress:
        tables = uqseg.simulate(progress=progress, **given)
    for name, rows in tables.items():
        if name != "runs":
            print_table(name, rows)
    print(f"Tables and plot: {arguments.out}")
    return 0
