"""Reads options as people type them. The engine has their defaults, and checks their values."""

from __future__ import annotations

import argparse
import math
import re
import signal
from collections.abc import Callable
from typing import Any

from .._native import VERSION
from .._shared.owning import DEFAULTS
from ._text import PROGRAM

_DECIMAL = r"\+?(?:[0-9]+(?:\.[0-9]*)?|\.[0-9]+)"
_HEXADECIMAL = r"\+?0x(?:[0-9a-f]+(?:\.[0-9a-f]*)?|\.[0-9a-f]+)(?:p[-+]?[0-9]{1,2})?"
_SECONDS_IN = {"": 1, "s": 1, "m": 60, "h": 3600, "d": 86400}
_BYTES_IN = {"": 1, "k": 1 << 10, "m": 1 << 20, "g": 1 << 30, "t": 1 << 40}


def word(text: str) -> str:
    """`text` in lower case, less the white space and the byte order mark that a file may add."""
    return text.replace("\ufeff", " ").strip().lower()


def seconds(text: str) -> float:
    """A duration as coreutils takes it: a number as C writes it, and perhaps a unit."""
    if match := re.fullmatch(rf"({_DECIMAL})(e[-+]?[0-9]+)?\s*([smhd]?)", word(text)):
        number = float(match[1] + (match[2] or ""))
        # Zero means "never" to a timeout, so a time that is too short for a float is rounded up.
        if float(match[1]):
            number = max(number, math.ulp(0))
        return number * _SECONDS_IN[match[3]]
    if match := re.fullmatch(rf"({_HEXADECIMAL})\s*([smhd]?)", word(text)):
        return float.fromhex(match[1]) * _SECONDS_IN[match[2]]
    advice = "give a finite number of seconds, as in 1.5, or add s, m, h or d"
    raise ValueError(f"{text!r} is not a duration: {advice}")


def size(text: str) -> int | float:
    """A number of bytes. Every unit is a power of 1,024."""
    if word(text) == "inf":
        return math.inf
    if match := re.fullmatch(rf"({_DECIMAL})\s*(?:([kmgt])i?)?b?", word(text)):
        return math.ceil(float(match[1]) * _BYTES_IN[match[2] or ""])
    raise ValueError(f"{text!r} is not a size: give bytes, or add K, M, G or T, as in 1.5G")


def count(text: str) -> int:
    """A whole number."""
    if re.fullmatch(r"\+?[0-9]{1,30}", word(text)):
        return int(word(text))
    raise ValueError(f"{text!r} is not a count: give a whole number")


def signal_number(text: str) -> int:
    """A signal as `kill` names it, its number, or the exit code that a shell gives for it."""
    name = word(text).upper()
    if re.fullmatch("[0-9]{1,3}", name):
        return int(name) - 128 if int(name) > 128 else int(name)
    known = signal.Signals.__members__
    counted = re.fullmatch(r"(?:SIG)?(?:(RTMIN)(\+[0-9]{1,2})|(RTMAX)(-[0-9]{1,2}))", name)
    name, offset = filter(None, counted.groups()) if counted else (name, 0)
    if (number := known.get(name, known.get(f"SIG{name}"))) is None:
        raise ValueError(f"{text!r} is not a signal: give a name such as TERM, or a number")
    return number + int(offset)


def add_keyword(
    parser: argparse.ArgumentParser,
    flag: str,
    metavar: str,
    keyword: str,
    read: Callable[[str], object],
    help: str,
) -> None:
    """Add the option that stands for one of the library's keywords. It is `None` if not given."""

    def checked(text: str) -> object:
        try:
            value = read(text)
            DEFAULTS.take({keyword: value})
        except (ValueError, OverflowError) as error:
            problem = str(error).replace(f"{keyword} must", "it must").replace(", or None", "")
            raise argparse.ArgumentTypeError(problem) from None
        return value

    parser.add_argument(flag, dest=keyword, type=checked, metavar=metavar, help=help)


def add_grace(parser: argparse.ArgumentParser) -> None:
    help = f"seconds between the polite signal and the kill (default: {DEFAULTS.grace:g})"
    add_keyword(parser, "--grace", "S", "grace", seconds, help)


def add_version(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--version", action="version", version=f"{PROGRAM} {VERSION}")


def keywords(arguments: argparse.Namespace) -> dict[str, Any]:
    """The keywords of a spawn that were given as options."""
    given = vars(arguments)
    return {name: given[name] for name in DEFAULTS.names if given.get(name) is not None}
