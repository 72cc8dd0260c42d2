"""A batch's way to a result for each of its cases."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import uqseg
from uqseg.cohort.digests import digest_of, digest_of_paths
from uqseg.errors import InputError
from uqseg.imaging.files import paths_of
from uqseg.model.nnunet.folder import NAMED_MODELS
from uqseg.ood.reference import NO_REFERENCE
from uqseg.options import Options
from uqseg.pipeline.cases import Case
from uqseg.pipeline.finder import Run
from uqseg.pipeline.measurer import Measurer
from uqseg.pipeline.organs import organ_finder
from uqseg.pipeline.segment import finder_of
from uqseg.progress import Progress, silent


@dataclass(frozen=True)
class Recipe:
    """All that a batch was given beside its cases."""

    models: Sequence[Any]
    options: Options
    organs: Any = None
    lesion_labels: Sequence[int | str] | None = None


class Finders:
    """A case that brings its own outlines is measured, and any other goes to the model."""

    def __init__(self, recipe: Recipe, progress: Progress = silent) -> None:
        self._recipe, options = recipe, recipe.options
        self._organs = None if recipe.organs is None else organ_finder(recipe.organs, options)
        self._measurer = Measurer(options, self._organs, recipe.lesion_labels)
        self._model = finder_of(recipe.models, options, progress, self._organs) if recipe.models else None

    @property
    def roles(self) -> Sequence[str]:
        return (self._model or self._measurer).roles

    def settings(self, *, has_outlines: bool) -> str:
        """Changes with anything, beside a case itself, that could change its result."""
        finder, source = self._measurer if has_outlines or self._model is None else self._model, self._recipe.organs
        organs = getattr(self._organs, "identity", None) or (source is not None and digest_of_paths(paths_of(source)))
        return digest_of([uqseg.__version__, finder.identity, organs])

    def begin(self, case: Case) -> Run:
        if case.has_outlines:
            return self._measurer.begin(case)
        if self._model is None:
            raise InputError("It has no lesions, probability or threshold; fill one in, or give the batch a --model.")
        return self._model.begin(case)

    def portable(self, device: str) -> Recipe:
        """For another process, which starts in a folder of its own: with absolute paths, and no loaded model."""
        recipe, reference = self._recipe, self._recipe.options.reference
        if reference not in (None, NO_REFERENCE):
            reference = Path(str(reference)).expanduser().absolute()
        options = replace(recipe.options, device=device, reference=reference)
        if len(recipe.models) == 1 and hasattr(recipe.models[0], "sha256"):
            options = replace(options, folds=options.folds or list(recipe.models[0].sha256))
        return replace(
            recipe, models=list(map(_portable, recipe.models)), options=options, organs=_portable(recipe.organs)
        )


def _portable(source: Any) -> Any:
    where = getattr(source, "source", source)
    return str(Path(where).expanduser().absolute()) if paths_of(where) and str(where) not in NAMED_MODELS else where
