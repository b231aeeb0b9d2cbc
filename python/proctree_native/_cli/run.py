"""`proctree-native run`: coreutils' `timeout`, for a command's whole tree."""

from __future__ import annotations

import argparse
import contextlib
import json
import signal
import time
import warnings

from .._shared.errors import ContainmentWarning, SurvivorWarning
from .._shared.owning import DEFAULTS
from . import _options
from ._options import add_keyword
from ._report_file import append, open_report
from ._text import OWN_FAILURE, complain, unicode
from ._wrapper import Wrapper

SUMMARY = "Run a command, and stop whatever it started when it ends or times out."


class _Command(argparse.Action):
    """Takes the rest of the line untouched, less the `--` that may start it."""

    def __call__(
        self,
        parser: argparse.ArgumentParser,
        namespace: argparse.Namespace,
        values: object,
        option_string: str | None = None,
    ) -> None:
        assert isinstance(values, list)
        namespace.command = values[1:] if values[:1] == ["--"] else values
        if not namespace.command:
            parser.error("no command: give it after --")


def configure(parser: argparse.ArgumentParser) -> None:
    parser.usage = "%(prog)s [OPTION...] -- CMD..."
    parser.epilog = (
        "Exit codes: 124 out of time, 125 this program failed, 126 cannot be run, 127 not found, "
        "137 killed, and otherwise the command's own."
    )
    add, seconds = parser.add_argument, _options.seconds
    _options.add_version(parser)
    add_keyword(parser, "--timeout", "S", "timeout", seconds, "stop the tree after S (0: never)")
    _options.add_grace(parser)
    polite = f"the polite signal (default: {signal.Signals(DEFAULTS.stop_signal).name})"
    add_keyword(parser, "--signal", "SIG", "stop_signal", _options.signal_number, polite)
    add("--preserve-status", action="store_true", help="end as the command did, whatever ended it")
    policies = (
        "for what still runs when the command exits: stop, keep, wait or release "
        f"(default: {DEFAULTS.leftovers})"
    )
    add_keyword(parser, "--leftovers", "P", "leftovers", _options.word, policies)
    for flag, metavar, keyword, read, help in (
        ("--max-memory", "SIZE", "max_memory", _options.size, "kill the tree above SIZE, as in 2G"),
        ("--max-processes", "N", "max_processes", _options.count, "kill it above N processes"),
        ("--max-cpu-time", "S", "max_cpu_time", seconds, "stop it after S of CPU time"),
    ):
        add_keyword(parser, flag, metavar, keyword, read, help)
    add(
        "--report", metavar="FILE", help="write what happened to FILE (-: standard output), as JSON"
    )
    add("command", nargs=argparse.REMAINDER, action=_Command, help="the command and its arguments")


def main(arguments: argparse.Namespace) -> int:
    # This module names survivors itself, and a warning's source line means nothing to a shell user.
    warnings.simplefilter("ignore", SurvivorWarning)
    warnings.simplefilter("default", ContainmentWarning)
    warnings.showwarning = lambda message, *_, **__: complain(str(message))
    try:
        with contextlib.ExitStack() as stack:
            # Opened first, so that a bad path is refused before anything has run.
            if arguments.report is not None:
                file = stack.enter_context(open_report(arguments.report))
            began = time.monotonic()
            wrapper = Wrapper(_options.keywords(arguments), arguments.preserve_status)
            result = wrapper.run(arguments.command, arguments.timeout or None)
            if arguments.report is not None:
                command = [unicode(word) for word in arguments.command]
                duration = round(time.monotonic() - began, 3)
                text = json.dumps({"command": command, "duration": duration, **vars(result)})
                append(file, f"{text}\n".encode("ascii"))
    except OSError as error:
        complain(f"cannot write the report to '{arguments.report}': {error.strerror}")
        return OWN_FAILURE
    wrapper.die_if_due(result)
    return result.exit_code
