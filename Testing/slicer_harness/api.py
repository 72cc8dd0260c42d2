"""What Python can reach of Qt, CTK and Slicer in the desktop version that we require."""

import functools
import json

from shared_data import SHARED

VERSION = "5.12.3"


@functools.cache
def api():
    return json.loads((SHARED / "slicer" / "api.json").read_bytes())


def is_known(class_name):
    return class_name in api()["qt5"]["classes"] or class_name in api()[VERSION]["classes"]


@functools.cache
def members(class_name):
    """Each name's kind: "property", "readonly" or "method"; and each signal's signature as "signal"."""
    is_qt = class_name in api()["qt5"]["classes"]
    entry = api()["qt5" if is_qt else VERSION]["classes"].get(class_name)
    if entry is None:
        return {}
    found = {}
    for base in entry["bases"]:
        found |= members(base)
    # PythonQt wraps Qt's plain public methods, but not those of CTK and Slicer.
    methods = entry["slots"] + entry["invokable"] + entry.get("decorators", []) + entry["otherPublic"] * is_qt
    found |= {name: "method" for m in methods if found.get(name := m.partition("(")[0]) in (None, "method")}
    found |= {name: "readonly" if "readonly" in kind else "property" for name, kind in entry["properties"].items()}
    for signal in entry["signals"]:
        name, _, arguments = signal[:-1].partition("(")
        kinds = arguments.split(",") if arguments else []
        while True:  # an argument with a default makes a shorter signal too
            found[f"{name}({','.join(kind.rstrip('=') for kind in kinds)})"] = "signal"
            if not kinds or not kinds.pop().endswith("="):
                break
    return found
