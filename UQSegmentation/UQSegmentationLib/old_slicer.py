"""What the modules show in a Slicer that is too old for them. Its Python may be 3.9, so this file keeps to that."""

import qt
import slicer

from uqseg.errors import UQSegError

OLDEST = (5, 12)


def is_too_old() -> bool:
    return (slicer.app.majorVersion, slicer.app.minorVersion) < OLDEST


def refusal() -> UQSegError:
    return UQSegError(
        f"UQSegmentation needs 3D Slicer {OLDEST[0]}.{OLDEST[1]} or later, and this is "
        f"{slicer.app.majorVersion}.{slicer.app.minorVersion}; get a newer one from slicer.org."
    )


class RefusingPanel:
    """Takes the place of a module's panel."""

    def __init__(self) -> None:
        self.widget = qt.QLabel(str(refusal()))
        self.widget.setWordWrap(True)
        self.widget.setAlignment(qt.Qt.AlignTop)

    def enter(self) -> None:
        pass

    exit = cleanup = enter
