"""What every kind of `run` does around its tree: its input, its result and its exceptions."""

from __future__ import annotations

import os
import subprocess
from subprocess import PIPE

from .. import _native
from . import log
from . import report as reports
from .tree import Usage

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any, TypeVar

    _Error = TypeVar("_Error", bound=BaseException)
    _Output = TypeVar("_Output")
else:
    _Output = "_Output"


class CompletedProcess(subprocess.CompletedProcess[_Output]):
    """The standard result, with the tree's `usage` and, unless it is kept or released, `report`."""

    report: reports.StopReport | None = None
    usage: Usage | None = None

    def check_returncode(self) -> None:
        """Raise `CalledProcessError` if the exit code is not zero."""
        if self.returncode:
            fields: tuple[int, Any, Any, Any] = self.returncode, self.args, self.stdout, self.stderr
            raise with_report(subprocess.CalledProcessError(*fields), self.report, self.usage)


class LimitExceeded(subprocess.SubprocessError):
    """A command's tree went over the limit that `limit` names, and was stopped.

    It is a `SubprocessError` with `cmd`, `report` and `usage`. `stdout` and `stderr` hold the
    output so far, where that was captured.
    """

    usage: Usage | None = None

    def __init__(
        self,
        limit: _native._Limit,
        cmd: Any,
        stdout: Any = None,
        stderr: Any = None,
        report: reports.StopReport | None = None,
    ) -> None:
        super().__init__(limit, cmd)
        self.limit, self.cmd, self.report = limit, cmd, report
        self.stdout, self.stderr = stdout, stderr

    def __str__(self) -> str:
        return f"Command '{self.cmd}' went over its max_{self.limit}, and was stopped"


def with_report(
    error: _Error, report: reports.StopReport | None = None, usage: Usage | None = None
) -> _Error:
    """Give `error` these two. It stays of the standard class, so `except` clauses match.

    Raise it without naming it. A local would tie it to its own traceback, and so keep the output
    and the process until the next garbage collection.
    """
    error.__dict__.update(report=report, usage=usage)
    return error


def job_of(
    arguments: tuple[Any, ...],
    keywords: dict[str, Any],
    input: Any,
    capture_output: bool,
    timeout: float | None,
    blocks: bool,
) -> _native.Job:
    """The job for a call like `subprocess.run`."""
    if input is not None:
        if keywords.get("stdin") is not None:
            raise ValueError("stdin and input arguments may not both be used.")
        keywords["stdin"] = PIPE
    if capture_output:
        if keywords.get("stdout") is not None or keywords.get("stderr") is not None:
            raise ValueError("stdout and stderr arguments may not be used with capture_output.")
        keywords["stdout"] = keywords["stderr"] = PIPE
    job = _native.Job.of_run(arguments, keywords, timeout, blocks)
    if input is not None:
        job.set_input(encode(input, job.codec))
    return job


def encode(input: Any, codec: Any) -> bytes:
    """`input` as the text file `codec` would write it, or with no such file as it is."""
    if not input:
        return b""
    if codec is None:
        return input if type(input) is bytes else memoryview(input).tobytes()
    if not isinstance(input, str):
        raise TypeError(f"input must be str in text mode, not {type(input).__name__}")
    return input.replace("\n", os.linesep).encode(codec.encoding, codec.errors)


def _decode(data: bytes | None, codec: Any, cut_short: bool) -> str | None:
    if data is None:
        return None
    errors = "replace" if cut_short and codec.errors == "strict" else codec.errors
    return data.decode(codec.encoding, errors).replace("\r\n", "\n").replace("\r", "\n")


def conclude(
    job: _native.Job, fields: _native._Result, timeout: float | None, check: bool
) -> CompletedProcess[Any]:
    """The result of a run. It warns or raises as is due."""
    pid, returncode, stdout, stderr, ended_by, _, described, _, used, warnings = fields
    log.started(pid)
    report, usage = reports.of_result(described, warnings), Usage(*used)
    if timeout is not None and ended_by == "timeout":
        output = stdout or None, stderr or None
        raise with_report(subprocess.TimeoutExpired(job.args, timeout, *output), report, usage)
    limit = None if report is None else report.limit
    if (codec := job.codec) is not None:
        stdout, stderr = (_decode(it, codec, limit is not None) for it in (stdout, stderr))
    if limit is not None:
        raise with_report(LimitExceeded(limit, job.args, stdout, stderr), report, usage)
    result: CompletedProcess[Any] = CompletedProcess(job.args, returncode, stdout, stderr)
    result.report, result.usage = report, usage
    if check:
        result.check_returncode()
    return result
