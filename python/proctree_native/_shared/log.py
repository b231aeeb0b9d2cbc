"""Debug logging, on the logger `proctree_native`."""

from __future__ import annotations

import sys

TYPE_CHECKING = False
if TYPE_CHECKING:
    from logging import Logger

_DEBUG = 10
_logger: Logger | None = None


def debug(message: str, *values: object) -> None:
    global _logger
    if _logger is None:
        # A program that never imported `logging` has no handler, and need not pay for the import.
        root = getattr(sys.modules.get("logging"), "root", None)
        if root is None:
            return
        _logger = root.manager.getLogger("proctree_native")
    if _logger.isEnabledFor(_DEBUG):
        _logger.debug(message, *values, stacklevel=2)


def started(pid: int) -> None:
    # The arguments are left out, since they may hold secrets.
    if "logging" in sys.modules:
        debug("started pid %d", pid)
