"""A sortable list of lesions, or of possibly missed regions."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any

import qt

from uqseg.export.colours import Colour, hex_colour
from uqseg.export.wording import Column
from uqseg.findings.lesion import Region
from UQSegmentationLib.panel.widgets import on, quietly

_FIRST_TO_GO = ("hu_mean", "long_axis_mm", "suv_max", "organ")
_ROW_PADDING_PX = 3


class LesionTable[Row: Region]:
    """It sorts for itself, since Qt would sort the numbers as text. `on_chosen` follows the user's choices alone."""

    def __init__(self, widget: Any, on_chosen: Callable[[], None]) -> None:
        self._widget, self._on_chosen = widget, on_chosen
        self._columns: Sequence[Column] = ()
        self._given: Sequence[Row] = ()
        self._colour: Callable[[Row], Colour] | None = None
        self._sort: tuple[str, bool] | None = None
        self._cells: list[tuple] = []
        self._widths_px: list[int] = []
        self.rows: list[Row] = []
        widget.verticalHeader().setVisible(False)
        widget.verticalHeader().setMinimumSectionSize(1)
        widget.verticalHeader().setDefaultSectionSize(widget.fontMetrics().height() + _ROW_PADDING_PX)
        widget.horizontalHeader().setHighlightSections(False)
        on(widget.horizontalHeader(), "sectionClicked(int)", self._sort_by)
        on(widget.horizontalHeader(), "geometriesChanged()", self._fit)
        on(widget, "itemSelectionChanged()", on_chosen)
        on(widget, "clicked(QModelIndex)", lambda _: self._clicked())

    @property
    def chosen(self) -> Row | None:
        at = self._widget.currentRow()
        return self.rows[at] if 0 <= at < len(self.rows) else None

    def choose(self, number: int | None) -> None:
        at = next((at for at, row in enumerate(self.rows) if row.id == number), -1)
        with quietly(self._widget) as widget:
            if at != widget.currentRow():
                widget.setCurrentCell(at, 0)

    def show(
        self, columns: Sequence[Column], rows: Sequence[Row], colour: Callable[[Row], Colour] | None = None
    ) -> None:
        """In the given order, unless the user has sorted by a column. Only what has changed is drawn again."""
        widget, chosen = self._widget, self.chosen
        new_columns = [column.title for column in columns] != [column.title for column in self._columns]
        self._columns, self._given, self._colour, self.rows = columns, rows, colour, list(rows)
        if self._sort is not None:
            key, falling = self._sort
            self.rows.sort(key=lambda row: (row.get(key) is not None, row.get(key) or 0), reverse=falling)
        cells = [
            (hex_colour(colour(row)) if colour else "", *(column.text(row) for column in columns)) for row in self.rows
        ]
        with quietly(widget):
            if new_columns:
                self._cells, self._widths_px = [], []
                widget.setColumnCount(len(columns))
                widget.setHorizontalHeaderLabels([column.title for column in columns])
            widget.setRowCount(len(rows))
            for at, line in enumerate(cells):
                if at >= len(self._cells) or line != self._cells[at]:
                    self._draw(at, *line)
        self._cells = cells
        self._measure()
        self.choose(chosen.id if chosen else None)

    def _draw(self, at: int, colour: str, *texts: str) -> None:
        for place, text in enumerate(texts):
            item = qt.QTableWidgetItem(text)
            if colour and place == 0:
                item.setBackground(qt.QBrush(qt.QColor(colour)))
                item.setForeground(qt.QBrush(qt.QColor("black")))
            self._widget.setItem(at, place, item)

    def _measure(self) -> None:
        """What each column needs for its title and its widest cell."""
        metrics, header = self._widget.fontMetrics(), self._widget.horizontalHeader()
        margin_px = metrics.height() * 2 // 3
        needed = [
            max(
                header.sectionSizeHint(place),
                *(metrics.horizontalAdvance(text) + margin_px for text in {"", *(c[place + 1] for c in self._cells)}),
            )
            for place in range(len(self._columns))
        ]
        if needed != self._widths_px:
            self._widths_px = needed
            self._fit()

    def _fit(self) -> None:
        """No cell is cut: where the room is too little, the least needed columns go."""
        widths, room = dict(enumerate(self._widths_px)), self._widget.viewport().width
        keys = [column.key for column in self._columns]
        for key in _FIRST_TO_GO:
            if sum(widths.values()) > room and key in keys:
                widths.pop(keys.index(key), None)
        spare = max(0, room - sum(widths.values())) // max(1, len(widths))
        for place in range(len(self._widths_px)):
            self._widget.setColumnHidden(place, place not in widths)
            if place in widths:
                self._widget.setColumnWidth(place, widths[place] + spare)

    def _clicked(self) -> None:
        """Also on the row that was chosen already, to bring the views back to it."""
        with quietly(self._widget) as widget:
            widget.selectRow(widget.currentRow())
        self._on_chosen()

    def _sort_by(self, place: int) -> None:
        """Falling, rising, and then back to the least certain first."""
        key = self._columns[place].key
        self._sort = {(key, True): (key, False), (key, False): None}.get(self._sort, (key, True))  # type: ignore[arg-type]
        header = self._widget.horizontalHeader()
        header.setSortIndicatorShown(self._sort is not None)
        header.setSortIndicator(place, qt.Qt.DescendingOrder if self._sort == (key, True) else qt.Qt.AscendingOrder)
        self.show(self._columns, self._given, self._colour)
