"""Where not to trust an nnU-Net segmentation. Research software, not a medical device.

The public names load on first use, so that importing the package costs Slicer and `uqseg --help` nothing.
"""

import importlib
from typing import TYPE_CHECKING, Any

from uqseg.errors import CancelledError, InputError, UQSegError

__version__ = "0.1.0"

if TYPE_CHECKING:
    from uqseg.cohort.batch import batch
    from uqseg.evaluation.commission import commission
    from uqseg.evaluation.evaluate import evaluate
    from uqseg.evaluation.simulate import simulate
    from uqseg.imaging.dicom.source import Dicom
    from uqseg.imaging.files import read_volume
    from uqseg.imaging.grid import Grid
    from uqseg.imaging.phantom import make_phantom
    from uqseg.imaging.volume import Volume
    from uqseg.model.load import load_model
    from uqseg.options import Options
    from uqseg.pipeline.segment import segment
    from uqseg.report.drift import chart_drift
    from uqseg.report.files import load_result
    from uqseg.report.result import Result
    from uqseg.walker.random_walker import random_walker
    from uqseg.walker.session import ActiveSession

_HOMES = {
    "ActiveSession": "walker.session",
    "Dicom": "imaging.dicom.source",
    "Grid": "imaging.grid",
    "Options": "options",
    "Result": "report.result",
    "Volume": "imaging.volume",
    "batch": "cohort.batch",
    "chart_drift": "report.drift",
    "commission": "evaluation.commission",
    "evaluate": "evaluation.evaluate",
    "load_model": "model.load",
    "load_result": "report.files",
    "make_phantom": "imaging.phantom",
    "random_walker": "walker.random_walker",
    "read_volume": "imaging.files",
    "segment": "pipeline.segment",
    "simulate": "evaluation.simulate",
}
__all__ = [
    "ActiveSession",
    "CancelledError",
    "Dicom",
    "Grid",
    "InputError",
    "Options",
    "Result",
    "UQSegError",
    "Volume",
    "batch",
    "chart_drift",
    "commission",
    "evaluate",
    "load_model",
    "load_result",
    "make_phantom",
    "random_walker",
    "read_volume",
    "segment",
    "simulate",
]


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'uqseg' has no attribute {name!r}")
    return getattr(importlib.import_module(f"uqseg.{_HOMES[name]}"), name)
