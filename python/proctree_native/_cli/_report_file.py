"""Where `--report` goes. That may be where the command's output goes too, under any name."""

from __future__ import annotations

import contextlib
import io
import os
import select
import stat
import sys


def open_report(path: str) -> io.FileIO:
    """Open `path` and empty it, unless the command inherits a descriptor that writes there.

    That one is shared instead, so whoever uses it next goes on after the report.
    """
    descriptor = 1 if path == "-" else _inherited(path)
    return io.FileIO(path if descriptor is None else os.dup(descriptor), "w")


def append(file: io.FileIO, data: bytes) -> None:
    """Write after all that is there. The command may have opened the file for itself."""
    if stat.S_ISREG(os.fstat(file.fileno()).st_mode):
        file.seek(0, os.SEEK_END)
    while data:
        if (count := file.write(data)) is None:  # Another holder has made it non-blocking.
            select.select([], [file], [])
        else:
            data = data[count:]


def _inherited(path: str) -> int | None:
    try:
        wanted = os.stat(path)
    except OSError:
        return None
    descriptors = {1, 2}
    with contextlib.suppress(OSError):
        descriptors.update(map(int, os.listdir("/dev/fd")))
    for descriptor in sorted(descriptors):
        with contextlib.suppress(OSError):
            # On Windows, all pipes and devices have the number 0.
            is_same = wanted.st_ino and os.path.samestat(wanted, os.fstat(descriptor))
            if is_same and _is_writable(descriptor):
                return descriptor
    return None


def _is_writable(descriptor: int) -> bool:
    if sys.platform == "win32":
        return True
    else:
        import fcntl

        return fcntl.fcntl(descriptor, fcntl.F_GETFL) & os.O_ACCMODE != os.O_RDONLY
