"""Rows as a table node."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import slicer
import vtk
from vtk.util import numpy_support

from uqseg.tables import cell_text


def fill_table(node: Any, columns: Sequence[str], rows: Sequence[Mapping[str, Any]]) -> None:
    """Numbers stay numbers, unless one is missing: then the column is text, so that no NaN is shown."""
    table = vtk.vtkTable()
    for name in columns:
        values = [row.get(name) for row in rows]
        if all(type(value) in (int, float) for value in values):
            column = numpy_support.numpy_to_vtk(np.array(values, np.int32 if name == "id" else float), deep=True)
        else:
            column = vtk.vtkStringArray()
            for value in values:
                column.InsertNextValue(cell_text(value))
        column.SetName(name)
        table.AddColumn(column)
    with slicer.util.NodeModify(node):
        node.SetAndObserveTable(table)
        node.SetLocked(True)
        node.SetUseColumnTitleAsColumnHeader(True)
