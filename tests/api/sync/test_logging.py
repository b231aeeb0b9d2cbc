"""Debug logging is silent by default, and tells of starts and stops when asked."""

import logging
import subprocess
import sys

import proctree_native as pt

SLEEP = [sys.executable, "-SEc", "import time; time.sleep(30)", "a secret"]


def test_starts_and_stops_are_logged_without_the_arguments(caplog):
    with caplog.at_level(logging.DEBUG, "proctree_native"), pt.Popen(SLEEP) as root:
        report = root.stop(grace=0)
    assert caplog.messages == [
        f"started pid {root.pid}",
        f"stopped pid {root.pid} (stop): {report!r}",
    ]
    assert {record.levelname for record in caplog.records} == {"DEBUG"}


def test_nothing_is_printed_and_logging_is_not_imported():
    code = (
        f"import sys, proctree_native as pt; pt.Popen({SLEEP}).stop(0);"
        f"assert 'logging' not in sys.modules; import logging; pt.Popen({SLEEP}).stop(0)"
    )
    result = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True)
    assert (result.returncode, result.stdout, result.stderr) == (0, "", "")
