"""A terminal passes all input on, answers a program's questions, and has the size that it says."""

import hashlib
import os
import random
import shutil
import sys
import time

import proctree_native as pt
import pytest
from support import PATIENCE

pytestmark = pytest.mark.unix

DIGEST = "import hashlib, sys; print(hashlib.sha1(sys.stdin.buffer.read()).hexdigest())"
ASK = """if 1:
    import os, sys, tty
    tty.setcbreak(0)
    os.write(1, sys.argv[1].encode())
    answer = b""
    while not answer.endswith(sys.argv[2].encode()):
        answer += os.read(0, 1)
    print("\\n", answer.hex())
"""


def python(source, *arguments):
    return [sys.executable, "-SEuc", source, *arguments]


def test_a_long_line_arrives_whole(shell):
    assert shell.run("wc -c", pty=True, input="x" * 5000 + "\n").stdout.split() == ["5001"]


INPUTS = {
    "no line end": b"x" * 50_000,
    "lines of any length": b"".join(b"x" * size + b"\n" for size in (999, 1000, 1001, 4000, 4001)),
    "lines at the limit": b"".join(b"x" * size + b"\n" for size in (4095, 4096, 8000, 0, 8001)),
    "control characters": bytes(range(256)) + b"\r\n\x04\x04",
    "Ctrl+S behind a full buffer": (b"x" * 3000 + b"\n" + b"\x13" * 2000) * 20,
    "noise": random.Random(13).randbytes(100_000),
}


@pytest.mark.parametrize("data", INPUTS.values(), ids=INPUTS)
def test_input_is_data(scope, data):
    outcome = scope.run(python(DIGEST), pty=True, input=data, timeout=PATIENCE)
    assert outcome.stdout.split() == [hashlib.sha1(data).hexdigest()]


def test_a_long_line_can_be_written_to_a_job(shell):
    job = shell.start(python("print('got', len(input()), len(input()))"), pty=True)
    for piece in "x" * 3000, "x" * 3000, "x" * 3000 + "\nabc\x7f\n":
        job.write(piece)
    assert job.expect(r"got (\d+) (\d+)\s", PATIENCE).groups() == ("9000", "2")


def test_a_program_that_reads_keys_gets_no_key_of_ours(scope):
    source = "import sys, tty; tty.setraw(0); print('raw'); print(set(sys.stdin.read(20000)))"
    job = scope.start(python(source), pty=True)
    assert job.expect("raw", PATIENCE)
    job.write("x" * 20_000)
    assert job.wait().stdout.split() == ["raw", "{'x'}"]


def test_the_end_of_input_comes_after_a_long_line(scope):
    job = scope.start("wc -c", pty=True)
    job.write("x" * 9000)
    job.close_stdin()
    shown = job.wait(PATIENCE).stdout.replace("x", "")
    if sys.platform == "darwin":  # It echoes the key that hands each piece over.
        shown = shown.replace("^D\b\b", "")
    assert shown.split() == ["9000"]


QUERIES = {
    "position": ("one\nabc\x1b[6n", "\x1b[2;4R"),
    "position after a wrap": ("x" * 105 + "\x1b[?6n", "\x1b[?2;6R"),
    "size by position": ("\x1b7\x1b[999;999H\x1b[6n\x1b8", "\x1b[30;100R"),
    "size": ("\x1b[18t", "\x1b[8;30;100t"),
    "status": ("\x1b[5n", "\x1b[0n"),
    "attributes, after one that has no answer": ("\x1b[?u\x1b[c", "\x1b[?1;2c"),
    "version": ("\x1b[>c", "\x1b[>0;0;0c"),
    "mode": ("\x1b[?2026$p", "\x1b[?2026;0$y"),
    "background": ("\x1b]11;?\x07", "\x1b]11;rgb:0000/0000/0000\x07"),
}


@pytest.mark.parametrize(("query", "answer"), QUERIES.values(), ids=QUERIES)
def test_a_query_is_answered(scope, query, answer):
    job = scope.start(python(ASK, query, answer[-1]), pty=(30, 100), timeout=PATIENCE)
    assert bytes.fromhex(job.wait().stdout.split()[-1]) == answer.encode()


@pytest.mark.parametrize("plain", [False, True])
def test_it_is_answered_after_the_end_of_input_too(shell, plain):
    outcome = shell.run(python(ASK, "\x1b[6n", "R"), pty=True, plain=plain, timeout=PATIENCE)
    # On a machine that is slow enough, the Ctrl+D for a program that reads keys comes first.
    assert bytes.fromhex(outcome.stdout.split()[-1]).lstrip(b"\x04") == b"\x1b[1;1R"


@pytest.mark.linux
def test_a_busy_program_that_turns_to_keys_finds_no_nul(scope):
    # It turns at the worst moment: as soon as there is input. After two seconds there may be some.
    source = """if 1:
        import os, select, sys, termios, time, tty
        while True:
            has_input = select.select([0], [], [], 0)[0]
            if time.monotonic() > float(sys.argv[1]):
                break
            if has_input:
                tty.setcbreak(0, termios.TCSANOW)
                sys.exit(repr(os.read(0, 1)))
    """
    outcome = scope.run(python(source, str(time.monotonic() + 1)), pty=True, timeout=PATIENCE)
    assert (outcome.returncode, outcome.stdout) == (0, "")


@pytest.mark.parametrize("wait", ["os.read(0, 1)", "select.select([0], [], [])"])
def test_the_end_of_input_reaches_a_reader_beside_a_busy_thread(scope, wait):
    source = f"""if 1:
        import os, select, threading
        reader = threading.Thread(target=lambda: {wait})
        reader.start()
        while reader.is_alive():
            pass
    """
    assert scope.run(python(source), pty=True, timeout=PATIENCE).ended_by == "exit"


def test_an_answer_waits_for_a_program_that_turns_to_keys_late(scope):
    command = r"printf '\033[6n'; sleep 0.3; stty -icanon; dd bs=1 count=6 2>/dev/null"
    assert scope.run(command, pty=True, timeout=PATIENCE).stdout.endswith("\x1b[1;1R")


def test_the_end_of_input_reaches_a_program_that_only_looks_now_and_then(scope):
    source = "import select, time\nwhile not select.select([0], [], [], 0)[0]: time.sleep(0.3)"
    assert scope.run(python(source), pty=True, timeout=PATIENCE).ended_by == "exit"


def test_a_program_that_asks_and_never_reads_is_not_held_up(scope):
    source = "import sys, tty; tty.setraw(0); sys.stdout.write('\\x1b[6n' * 100_000 + 'end')"
    assert scope.run(python(source), pty=True, plain=True, timeout=PATIENCE).stdout == "end"


SIZE = python("import shutil; print(*shutil.get_terminal_size())")


def test_the_size_is_set_from_the_start(shell):
    assert shell.run(SIZE, pty=(50, 132)).stdout.split() == ["132", "50"]
    assert shell.run(SIZE, pty=os.terminal_size((132, 50))).stdout.split() == ["132", "50"]


@pytest.mark.parametrize("size", [(0, 80), (24, 1 << 15), (24,), (24, 80, 1), (24.0, 80), ["a", 1]])
def test_a_bad_size_is_refused(scope, size):
    with pytest.raises((TypeError, ValueError), match=r"pty must be .*\(rows, cols\)"):
        scope.run(SIZE, pty=size)


def test_the_owners_size_is_not_believed(scope, monkeypatch):
    monkeypatch.setenv("COLUMNS", "172")
    monkeypatch.setenv("LINES", "9")
    own = ["80", "24"]
    assert scope.run(SIZE, pty=True).stdout.split() == own
    assert scope.run(SIZE, pty=True, env={**os.environ}).stdout.split() == own
    assert [it.stdout.split() for it in scope.map([SIZE], pty=True)] == [own]
    if shutil.which("bash"):
        shell = scope.shell()
        shell.run(":")
        assert shell.run(SIZE, pty=True).stdout.split() == own
    assert scope.run(SIZE).stdout.split() == ["172", "9"]
    chosen = {**os.environ, "COLUMNS": "200"}
    assert scope.run(SIZE, pty=True, env=chosen).stdout.split() == ["200", "24"]


def test_nor_is_the_size_that_readline_exports_behind_pythons_back(owners):
    owners.run(f"""
        import os, proctree_native as pt
        os.putenv("COLUMNS", "172")
        os.putenv("OTHER", "a=b")
        assert pt.Scope().run({SIZE!r}, pty=True).stdout.split() == ["80", "24"]
        assert pt.Scope().run("printf $OTHER", pty=True).stdout == "a=b"
    """)


@pytest.mark.linux
@pytest.mark.skipif(not hasattr(os, "geteuid") or os.geteuid() != 0, reason="needs root")
def test_another_user_can_open_its_streams_by_name(scope):
    script = "cat /dev/stdin >/dev/stdout; echo b >/dev/stderr"
    other = {"user": "nobody", "cwd": "/"}
    outcome = scope.run(script, input="a\n", **other)
    assert (outcome.stdout, outcome.stderr) == ("a\n", "b\n")
    assert scope.run(script, input="a\n", pty=True, **other).stdout.split() == ["a", "b"]
    assert [it.stderr for it in scope.map([script], **other)] == ["b\n"]
    result = pt.run(script, shell=True, input=b"a\n", capture_output=True, **other)
    assert (result.stdout, result.stderr) == (b"a\n", b"b\n")
    pipes = {"stdin": pt.PIPE, "stdout": pt.PIPE, "stderr": pt.STDOUT}
    with pt.Popen("echo b >/dev/stderr", shell=True, **pipes, **other) as process:
        assert process.communicate()[0] == b"b\n"
    reader, writer = os.pipe()
    with open(reader), open(writer, "w"):
        scope.run("true", stdout=writer, **other)
        assert os.fstat(writer).st_uid == 0, "the caller's own pipe is left as it is"
