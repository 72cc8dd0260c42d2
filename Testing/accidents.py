"""A kill or a full disk at a chosen change to the files below a folder, in this process and without any timing."""

import builtins
import contextlib
import errno
import io
import os
import shutil
import threading

import pytest

_MOVES = ("rename", "replace", "unlink", "rmdir")


@contextlib.contextmanager
def _watching(top, on_change):
    """`on_change(needs_room)` comes before each move or removal, and after a file to write has been emptied."""
    one_at_a_time, inside = threading.RLock(), []

    def report(path, needs_room):
        if not inside and not isinstance(path, int) and os.fspath(path).startswith(str(top)):
            inside.append(path)
            try:
                on_change(needs_room)
            finally:
                inside.clear()

    def watched(real, needs_room):
        def call(path, *arguments, **keywords):
            with one_at_a_time:
                report(path, needs_room and not os.path.lexists(path))
                return real(path, *arguments, **keywords)

        return call

    def watched_open(path, mode="r", *arguments, **keywords):
        if set(mode) & set("wax") and not isinstance(path, int):
            with one_at_a_time:
                real_open(path, mode.replace("x", "w")).close()
                report(path, True)
                return real_open(path, mode.replace("x", "w"), *arguments, **keywords)
        return real_open(path, mode, *arguments, **keywords)

    real_open = io.open
    with pytest.MonkeyPatch.context() as patch:
        for name in (*_MOVES, "mkdir"):
            patch.setattr(os, name, watched(getattr(os, name), name == "mkdir"))
        patch.setattr(io, "open", watched_open)
        patch.setattr(builtins, "open", watched_open)
        yield


def killed(top, work, at):
    """Leave `top` as it was at change number `at` of the work. Returns whether the work got that far."""
    image, changes = top.with_name(f"at-the-kill-{top.name}"), []

    def on_change(needs_room):
        if len(changes) == at:
            shutil.copytree(top, image)
        changes.append(needs_room)

    with _watching(top, on_change):
        work()
    if len(changes) > at:
        shutil.rmtree(top)
        image.rename(top)
    return len(changes) > at


def disk_fills(top, work, at):
    """From change number `at` on, nothing new fits below `top`. Returns whether the work met that."""
    changes, refused = [], []

    def on_change(needs_room):
        changes.append(needs_room)
        if needs_room and len(changes) > at:
            refused.append(OSError(errno.ENOSPC, os.strerror(errno.ENOSPC)))
            raise refused[-1]

    try:
        with _watching(top, on_change):
            work()
    except Exception as error:
        if error not in refused and error.__cause__ not in refused:
            raise
    return bool(refused)
