"""`uqseg demo`."""

from __future__ import annotations

import argparse

from uqseg.cli.arguments import add_device, add_out
from uqseg.cli.console import print_summary, progress_bar


def add_to(commands: argparse._SubParsersAction) -> None:
    parser = commands.add_parser("demo", help="run the starter model (for trying out, not for patients) on a phantom")
    add_out(parser)
    parser.add_argument("--seed", type=lambda text: abs(int(text)), default=0, help="another number, another phantom")
    add_device(parser)
    parser.set_defaults(run=run)


def run(arguments: argparse.Namespace) -> int:
    from uqseg.pipeline.demo import PICTURE, run_demo

    with progress_bar() as progress:
        result = run_demo(arguments.out, seed=arguments.seed, device=arguments.device, progress=progress)
    print_summary(result)
    print(f"Picture: {arguments.out / PICTURE}")
    return 0
