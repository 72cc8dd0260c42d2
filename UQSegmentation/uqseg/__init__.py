"""Where not to trust an nnU-Net segmentation. Research software, not a medical device.

The public names load on first use, so that importing the package costs Slicer and `uqseg --help` nothing.
"""

import importlib
from typing import TYPE_CHECKING, Any

from uqseg.errors import CancelledError as CancelledError
from uqseg.errors import InputError as InputError
from uqseg.errors import UQSegError as UQSegError

__version__ = "0.1.0"

if TYPE_CHECKING:
    from uqseg.calibration.commission import Commissioning as Commissioning
    from uqseg.calibration.commission import commission as commission
    from uqseg.cohort.batch import Batch as Batch
    from uqseg.cohort.batch import batch as batch
    from uqseg.cohort.case_summary import CaseSummary as CaseSummary
    from uqseg.cohort.index import CaseStatus as CaseStatus
    from uqseg.cohort.job import Failure as Failure
    from uqseg.evaluation.evaluate import Evaluation as Evaluation
    from uqseg.evaluation.evaluate import evaluate as evaluate
    from uqseg.evaluation.evaluate import evaluate_results as evaluate_results
    from uqseg.evaluation.simulate import simulate as simulate
    from uqseg.export.drift import Drift as Drift
    from uqseg.export.drift import chart_drift as chart_drift
    from uqseg.export.savable import SavableResult as SavableResult
    from uqseg.export.savable import load_result as load_result
    from uqseg.findings.events import Event as Event
    from uqseg.findings.kinds import CheckStatus as CheckStatus
    from uqseg.findings.kinds import Concern as Concern
    from uqseg.findings.kinds import Decision as Decision
    from uqseg.findings.kinds import IntervalBasis as IntervalBasis
    from uqseg.findings.kinds import Level as Level
    from uqseg.findings.kinds import MapName as MapName
    from uqseg.findings.kinds import Origin as Origin
    from uqseg.findings.kinds import Outcome as Outcome
    from uqseg.findings.lesion import Candidate as Candidate
    from uqseg.findings.lesion import Lesion as Lesion
    from uqseg.findings.lesion import Measurements as Measurements
    from uqseg.findings.lesion import Trust as Trust
    from uqseg.findings.provenance import Provenance as Provenance
    from uqseg.findings.result import Result as Result
    from uqseg.findings.review import Review as Review
    from uqseg.findings.scan_check import Check as Check
    from uqseg.findings.scan_check import ScanCheck as ScanCheck
    from uqseg.findings.study import Study as Study
    from uqseg.findings.totals import OrganTotals as OrganTotals
    from uqseg.findings.totals import Totals as Totals
    from uqseg.imaging.acquisition import Acquisition as Acquisition
    from uqseg.imaging.dicom.source import Dicom as Dicom
    from uqseg.imaging.files import read_volume as read_volume
    from uqseg.imaging.grid import Grid as Grid
    from uqseg.imaging.outline import Outline as Outline
    from uqseg.imaging.phantom import Phantom as Phantom
    from uqseg.imaging.phantom import make_phantom as make_phantom
    from uqseg.imaging.volume import Volume as Volume
    from uqseg.model.load import load_model as load_model
    from uqseg.model.model import Model as Model
    from uqseg.options import Options as Options
    from uqseg.pipeline.measure import measure as measure
    from uqseg.pipeline.segment import segment as segment
    from uqseg.reviewing.dataset import TrainingSet as TrainingSet
    from uqseg.reviewing.dataset import write_dataset as write_dataset
    from uqseg.reviewing.open_review import SavableReview as SavableReview
    from uqseg.reviewing.open_review import open_review as open_review
    from uqseg.walker.error_estimate import ErrorEstimate as ErrorEstimate
    from uqseg.walker.random_walker import random_walker as random_walker
    from uqseg.walker.session import ActiveSession as ActiveSession
    from uqseg.walker.session import Query as Query

# By topic, in the order of the reference page.
_HOMES = {
    "segment": "pipeline.segment",
    "measure": "pipeline.measure",
    "Options": "options",
    "load_model": "model.load",
    "Model": "model.model",
    "load_result": "export.savable",
    "SavableResult": "export.savable",
    "Result": "findings.result",
    "Lesion": "findings.lesion",
    "Candidate": "findings.lesion",
    "Measurements": "findings.lesion",
    "Trust": "findings.lesion",
    "Totals": "findings.totals",
    "OrganTotals": "findings.totals",
    "ScanCheck": "findings.scan_check",
    "Check": "findings.scan_check",
    "Study": "findings.study",
    "Provenance": "findings.provenance",
    "Level": "findings.kinds",
    "Concern": "findings.kinds",
    "Decision": "findings.kinds",
    "IntervalBasis": "findings.kinds",
    "Origin": "findings.kinds",
    "CheckStatus": "findings.kinds",
    "Outcome": "findings.kinds",
    "MapName": "findings.kinds",
    "open_review": "reviewing.open_review",
    "SavableReview": "reviewing.open_review",
    "Review": "findings.review",
    "Event": "findings.events",
    "batch": "cohort.batch",
    "Batch": "cohort.batch",
    "CaseSummary": "cohort.case_summary",
    "CaseStatus": "cohort.index",
    "Failure": "cohort.job",
    "write_dataset": "reviewing.dataset",
    "TrainingSet": "reviewing.dataset",
    "commission": "calibration.commission",
    "Commissioning": "calibration.commission",
    "evaluate": "evaluation.evaluate",
    "evaluate_results": "evaluation.evaluate",
    "Evaluation": "evaluation.evaluate",
    "chart_drift": "export.drift",
    "Drift": "export.drift",
    "ActiveSession": "walker.session",
    "Query": "walker.session",
    "ErrorEstimate": "walker.error_estimate",
    "random_walker": "walker.random_walker",
    "simulate": "evaluation.simulate",
    "read_volume": "imaging.files",
    "Dicom": "imaging.dicom.source",
    "Volume": "imaging.volume",
    "Acquisition": "imaging.acquisition",
    "Grid": "imaging.grid",
    "Outline": "imaging.outline",
    "make_phantom": "imaging.phantom",
    "Phantom": "imaging.phantom",
    "UQSegError": "errors",
    "InputError": "errors",
    "CancelledError": "errors",
}
__all__ = sorted(_HOMES)


def __dir__() -> list[str]:
    return [*__all__, "__version__"]


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'uqseg' has no attribute {name!r}")
    return getattr(importlib.import_module(f"uqseg.{_HOMES[name]}"), name)
