"""The temporary files of one command, which only the user that it runs as can read."""

from __future__ import annotations

import atexit
import os
import shutil
import stat
import sys
import tempfile
from contextlib import suppress

from ..._native import Descriptor

_PREFIX = "proctree-"

if sys.platform == "win32":
    _CAREFULLY = os.O_BINARY
else:
    # A command can put anything in a file's place, such as a named pipe.
    _CAREFULLY = os.O_NOFOLLOW | os.O_NONBLOCK


class Files:
    def __init__(self, user: str | int | None) -> None:
        self._user = user
        self._files: list[str] = []
        self._folders: list[str] = []

    def new_path(self) -> str:
        """A name that nobody can guess, for `create`."""
        return f"{_temporary_folder()}{os.sep}{_PREFIX}{os.urandom(8).hex()}"

    def create(self, path: str, data: bytes) -> None:
        self._files.append(path)
        _outstanding[self] = os.getpid()
        with Descriptor(path, os.O_WRONLY | os.O_CREAT | os.O_EXCL | _CAREFULLY, 0o600) as file:
            while data:
                data = data[os.write(file, data) :]

    def create_folder(self) -> str:
        path = self.new_path()
        self._folders.append(path)
        _outstanding[self] = os.getpid()
        os.mkdir(path, 0o700)
        return path

    def hand_over(self) -> None:
        """Give all to the command's user, once it is written."""
        if sys.platform != "win32" and self._user is not None:
            for path in (*self._files, *self._folders):
                os.chown(path, self._uid(), -1)

    def read(self, path: str, limit: int, folder: int | None = None) -> bytes:
        """Up to `limit` bytes of what the command wrote, or nothing if it is not its own file."""
        with suppress(OSError), Descriptor(path, os.O_RDONLY | _CAREFULLY, dir_fd=folder) as file:
            status = os.fstat(file)
            if stat.S_ISREG(status.st_mode) and status.st_uid == self._uid():
                return os.read(file, min(status.st_size, limit))
        return b""

    def remove(self) -> None:
        if _outstanding.get(self) != os.getpid():  # A forked copy leaves the owner's alone.
            return
        for path in self._files:
            with suppress(OSError):
                os.unlink(path)
        for path in self._folders:
            shutil.rmtree(path, ignore_errors=True)
        _outstanding.pop(self, None)

    def _uid(self) -> int:
        if sys.platform == "win32":
            return 0
        else:
            if isinstance(self._user, str):
                import pwd

                return pwd.getpwnam(self._user).pw_uid
            return os.geteuid() if self._user is None else self._user


_outstanding: dict[Files, int] = {}


@atexit.register
def _remove_all() -> None:
    for files in _outstanding.copy():
        files.remove()


def _temporary_folder() -> str:
    folder = tempfile.gettempdir()
    if not os.path.isdir(folder):  # A command has removed it.
        os.makedirs(folder, 0o700, exist_ok=True)
    return folder
