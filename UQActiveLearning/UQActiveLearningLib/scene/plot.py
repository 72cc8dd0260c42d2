"""The plot of the estimated error against the slices and clicks given."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import slicer

from UQSegmentationLib.scene.frame import in_scene
from UQSegmentationLib.scene.state import remove_nodes
from UQSegmentationLib.scene.table import fill_table

_SLICES, _ERROR = "Slices and clicks", "Estimated error, %"


class ProgressPlot:
    """Its nodes are not saved: the correction holds the numbers."""

    def __init__(self, box: Any) -> None:
        self._box, self.widget = box, slicer.qMRMLPlotView()
        self.widget.setMRMLScene(slicer.mrmlScene)
        box.layout().addWidget(self.widget)
        self._nodes: list[Any] = []
        self._shown: list[tuple[float, ...]] = []

    def show(self, history: Sequence[Sequence[float]]) -> None:
        """From two points on: VTK cannot draw a line through one."""
        points = list(map(tuple, history)) if len(history) > 1 else []
        self._box.setVisible(bool(points))
        if points == self._shown:
            return
        self._shown = points
        if not points:
            self._remove()
            return
        if not (self._nodes and all(map(in_scene, self._nodes))):
            self._build()
        table, _, chart, view = self._nodes
        fill_table(table, (_SLICES, _ERROR), [{_SLICES: slices, _ERROR: 100 * error} for slices, error in points])
        chart.SetXAxisRange(0, max([5, *(slices + 1 for slices, _ in points)]))
        chart.SetYAxisRange(0, max([10, *(110 * error for _, error in points)]))
        self.widget.setMRMLPlotViewNode(view)

    def _remove(self) -> None:
        self.widget.setMRMLPlotViewNode(None)
        remove_nodes(*reversed(self._nodes))
        self._nodes = []

    def _build(self) -> None:
        self._remove()
        for kind in ("Table", "PlotSeries", "PlotChart", "PlotView"):
            node = getattr(slicer, f"vtkMRML{kind}Node")()
            node.SetName("Correction progress")
            node.SetSaveWithScene(False)
            node.SetHideFromEditors(True)
            if kind == "PlotView":  # a view of the panel's own, which no layout manages
                node.SetLayoutName("UQActiveLearning")
                node.SetAndObserveParentLayoutNodeID(self._nodes[0].GetID())
            self._nodes.append(slicer.mrmlScene.AddNode(node))
        table, series, chart, view = self._nodes
        series.SetAndObserveTableNodeID(table.GetID())
        series.SetPlotType(series.PlotTypeScatter)
        series.SetXColumnName(_SLICES)
        series.SetYColumnName(_ERROR)
        series.SetColor(0, 0.45, 0.7)
        chart.AddAndObservePlotSeriesNodeID(series.GetID())
        chart.SetXAxisTitle(_SLICES)
        chart.SetYAxisTitle(_ERROR)
        chart.SetXAxisRangeAuto(False)
        chart.SetYAxisRangeAuto(False)
        chart.SetLegendVisibility(False)
        chart.SetAxisTitleFontSize(11)
        chart.SetAxisLabelFontSize(10)
        view.SetPlotChartNodeID(chart.GetID())
