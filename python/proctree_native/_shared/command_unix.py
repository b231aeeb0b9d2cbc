"""What a spawn does in Python on Unix."""

from __future__ import annotations

import os
import sys

from .. import _native

assert sys.platform != "win32"

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Mapping
    from typing import Any


def own_environment() -> Mapping[str, str]:
    """With what `os.environ` has missed, such as the size that importing readline exports."""
    return dict(os.fsdecode(it).partition("=")[::2] for it in _native.own_environment())


def keep_root_handle(popen: object) -> None:
    """The standard class keeps none here."""


def close_child_ends(popen: Any, arguments: tuple[Any, ...]) -> None:
    """Close our copies of the root's ends of its pipes, given `_execute_child`'s arguments."""
    p2cread, p2cwrite, c2pread, c2pwrite, errread, errwrite = arguments[10:16]
    ends = (
        -1 if p2cwrite == -1 else p2cread,
        -1 if c2pread == -1 else c2pwrite,
        -1 if errread == -1 else errwrite,
        popen.__dict__.get("_devnull", -1),
    )
    _native.close_child_ends(popen, ends)
