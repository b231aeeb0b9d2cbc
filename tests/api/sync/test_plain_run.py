"""`run` has a short cut for common arguments. With and without it, it agrees with the standard."""

import itertools
import subprocess
from subprocess import PIPE, STDOUT

import proctree_native as pt
import pytest
from support import python

SCRIPT = r"""
import os
os.write(1, b"caf\xc3\xa9\r\n" + os.environ.get("WORD", "").encode() + os.getcwdb())
os.write(2, b"oh\rno")
os._exit(3)
"""
STREAMS = [(None, None), (PIPE, PIPE), (PIPE, None), (PIPE, STDOUT), (None, PIPE)]
MODES = [{}, {"text": True}, {"encoding": "latin-1"}, {"text": False, "encoding": None}]


@pytest.mark.unix
@pytest.mark.parametrize("long_way", [{}, {"close_fds": True}], ids=["plain", "popen"])
def test_results_agree(long_way, tmp_path, monkeypatch, no_leaks):
    monkeypatch.setenv("WORD", "inherited")
    places = itertools.cycle([{}, {"cwd": tmp_path}, {"env": {"WORD": "given"}}])
    for (stdout, stderr), mode in itertools.product(STREAMS, MODES):
        keywords = {"stdout": stdout, "stderr": stderr, **mode, **next(places), **long_way}
        ours, standard = (module.run(python(SCRIPT), **keywords) for module in (pt, subprocess))
        assert ours.report.clean
        added = {"report": ours.report, "usage": ours.usage}
        assert vars(ours) == vars(standard) | added, keywords


def test_an_unknown_encoding_starts_nothing(tmp_path, no_leaks):
    command = python("open('started', 'w')")
    with pytest.raises(LookupError):
        pt.run(command, cwd=tmp_path, capture_output=True, encoding="no such")
    assert not (tmp_path / "started").exists()
