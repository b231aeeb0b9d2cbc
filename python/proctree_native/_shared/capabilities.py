"""What the machine can offer."""

from __future__ import annotations

from .. import _native
from .frozen import Frozen


class Capabilities(Frozen):
    """The best that this machine offers."""

    __slots__ = ()
    __match_args__ = ("containment", "owner_death", "reason")
    containment: _native._Level
    owner_death: bool
    """Whether the owner's death stops its trees."""
    reason: str | None
    """Why anything is missing."""


def capabilities() -> Capabilities:
    """Say how well trees are contained on this machine."""
    _native.announce()
    return Capabilities(*_native.capabilities())
