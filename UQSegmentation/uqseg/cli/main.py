"""Parse the command line, run one command, and turn a failure into a sentence and an exit status."""

from __future__ import annotations

import argparse
import sys
from collections.abc import Sequence

import uqseg
from uqseg.cli import batch, commission, dataset, demo, drift, evaluate, measure, models, segment, simulate, suv
from uqseg.errors import CancelledError, explain

_COMMANDS = (demo, segment, measure, batch, commission, evaluate, dataset, drift, simulate, suv, models)


def main(argv: Sequence[str] | None = None) -> int:
    parser = argparse.ArgumentParser(
        prog="uqseg",
        description="Where not to trust an nnU-Net segmentation. Research software, not a medical device.",
        epilog="Exit status: 0 done, 2 bad input, 3 scan flagged as unlike those the model knows, 1 anything else.",
    )
    parser.add_argument("--version", action="version", version=uqseg.__version__)
    commands = parser.add_subparsers(title="commands", metavar="COMMAND", required=True)
    for command in _COMMANDS:
        command.add_to(commands)
    arguments = parser.parse_args(argv)
    try:
        return arguments.run(arguments)
    except (Exception, KeyboardInterrupt) as error:
        known = CancelledError("Cancelled.") if isinstance(error, KeyboardInterrupt) else explain(error)
        if known is None:
            raise
        print(f"uqseg: {known}", file=sys.stderr)
        return known.exit_status
