"""Turn a slice view to a plane of the scan, and find out which plane a view shows."""

from __future__ import annotations

from typing import Any

import numpy as np
import slicer
from scipy.spatial.transform import Rotation

from uqseg.imaging.grid import Grid
from uqseg.walker.plane import Plane
from UQSegmentationLib.scene import views
from UQSegmentationLib.scene.frame import Frame

# For a normal nearest to R, A or S: the view that Slicer keeps for it, and the name of its orientation.
_USUAL = (("Yellow", "Sagittal"), ("Green", "Coronal"), ("Red", "Axial"))
_PARALLEL = 1 - 1e-5  # a cosine: a quarter of a degree


class SliceViews:
    """The views, as they concern one grid near one of its voxels."""

    def __init__(self, frame: Frame, grid: Grid, near_index: np.ndarray) -> None:
        self._grid, self._near = grid, near_index
        self.index_to_ras = frame.index_to_world(grid, near_index)
        self._ras_to_index = np.linalg.inv(self.index_to_ras)

    def view_for(self, plane: Plane) -> Any:
        """The usual one for the plane's direction if it is on screen, and otherwise one that is."""
        usual, shown = views.slice_view(self._usual(plane)[0]), views.on_screen()
        return usual if usual in shown or not shown else shown[0]

    def describe(self, plane: Plane) -> str:
        return "oblique" if plane.is_oblique else self._usual(plane)[1].lower()

    def voxel_on(self, plane: Plane) -> np.ndarray:
        return plane.point_mm(self._near, np.ones(3))

    def point_on(self, plane: Plane) -> np.ndarray:
        """The same, in RAS."""
        return (self.index_to_ras @ [*self.voxel_on(plane), 1])[:3]

    def turn(self, view: Any, plane: Plane) -> None:
        """From Slicer's own orientation by the least angle, so that its name, sides and scrolling stay as they are."""
        if not self._is_parallel(view, plane):
            preset = slicer.util.arrayFromVTKMatrix(view.GetSliceOrientationPreset(self._usual(plane)[1]))
            normal = self._normal(plane) * np.sign(self._normal(plane) @ preset[:, 2])
            matrix = slicer.util.arrayFromVTKMatrix(view.GetSliceToRAS())
            matrix[:3, :3] = Rotation.align_vectors([normal], [preset[:, 2]])[0].as_matrix() @ preset
            slicer.util.updateVTKMatrixFromArray(view.GetSliceToRAS(), matrix)
            view.UpdateMatrices()

    def align(self, view: Any) -> None:
        """To the grid's nearest axis: a stroke at an angle would fall on several slices."""
        self.turn(view, max((Plane(axis, 0) for axis in range(3)), key=lambda plane: self._cosine(view, plane)))

    def plane_in(self, view: Any, oblique: Plane | None = None) -> Plane | None:
        """A slice along the grid's axes, or `oblique`. None if the view shows neither."""
        centre = (self._ras_to_index @ slicer.util.arrayFromVTKMatrix(view.GetSliceToRAS())[:, 3])[:3]
        if oblique is not None and oblique.is_oblique and self._is_parallel(view, oblique):
            return oblique if np.abs(oblique.point_mm(centre, np.ones(3)) - centre).max() < 0.25 else None
        planes = (Plane(axis, round(centre[axis])) for axis in range(3))
        within = (plane for plane in planes if 0 <= plane.index < self._grid.shape[plane.axis])
        return next((plane for plane in within if self._is_parallel(view, plane)), None)

    def _normal(self, plane: Plane) -> np.ndarray:
        normal = plane.normal(np.ones(3)) @ self._ras_to_index[:3, :3]
        return normal / np.linalg.norm(normal)

    def _usual(self, plane: Plane) -> tuple[str, str]:
        return _USUAL[np.abs(self._normal(plane)).argmax()]

    def _cosine(self, view: Any, plane: Plane) -> float:
        return abs(self._normal(plane) @ slicer.util.arrayFromVTKMatrix(view.GetSliceToRAS())[:3, 2])

    def _is_parallel(self, view: Any, plane: Plane) -> bool:
        return self._cosine(view, plane) > _PARALLEL
