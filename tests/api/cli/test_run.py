"""`proctree-native run`."""

import os
import signal
import subprocess

import proctree_native as pt
import psutil
import pytest
from support import (
    FOREVER,
    PATIENCE,
    PIDFD_REMEMBERS,
    Terminal,
    assert_gone,
    family,
    is_running,
    outlasting_start,
    program,
    python,
    wait_gone,
    wait_until,
)
from support.command_line import SCRIPT


def listed(report, kind):
    return [entry["pid"] for entry in report()["stop"][kind]]


@pytest.mark.parametrize("code", [0, 1, 2, 124, 255])
def test_the_exit_code_is_the_commands(run, report, code):
    cli = run("--", *python(f"raise SystemExit({code})"))
    assert (cli.finish(code), cli.errors) == ("", "")
    written = report()
    assert (written["ended_by"], written["returncode"], written["exit_code"]) == (
        "exit",
        code,
        code,
    )
    assert (written["stop"]["clean"], written["stop"]["attempted"]) == (True, False)


@pytest.mark.unix
def test_a_command_that_a_signal_ended_gives_128_plus_its_number(run, report):
    run("sh", "-c", "kill -USR1 $$").finish(128 + signal.SIGUSR1)
    assert report()["returncode"] == -signal.SIGUSR1


@pytest.mark.parametrize("dashes", [[], ["--"]])
def test_the_commands_arguments_arrive_untouched(run, report, dashes):
    words = ["--timeout", "5", "--", "-h", "", "two words", "--"]
    command = python("import sys; print(sys.argv[1:])", *words)
    assert run(*dashes, *command).finish() == f"{words}\n"
    assert report()["command"] == command


@pytest.mark.unix
def test_the_command_has_our_streams_and_descriptors_but_not_the_report(run, tmp_path):
    with open(tmp_path / "extra", "w") as extra:
        number = extra.fileno()
        script = f"cat; echo err >&2; echo extra >/dev/fd/{number}; ls -l /dev/fd/ | grep report"
        cli = run("sh", "-c", script, stdin=subprocess.PIPE, pass_fds=[number])
    assert cli.communicate("in", timeout=PATIENCE) == ("in", "err\n")
    assert (tmp_path / "extra").read_text() == "extra\n"


def time_out(run, witness, code, *args):
    def attempt(timeout):
        cli = run("--timeout", timeout, *args)
        cli.communicate(timeout=2 * PATIENCE)
        return cli.returncode

    assert outlasting_start(witness, attempt) == code
    witness.assert_nothing_left()


def test_a_timeout_gives_124_and_stops_the_whole_tree(run, witness, report):
    time_out(run, witness, 124, "--grace", "0.3", *family("stubborn"))
    assert report()["ended_by"] == "timeout"
    assert witness.pid("child") in listed(report, "killed")


@pytest.mark.unix
def test_a_timeout_gives_137_if_the_command_had_to_be_killed(run, witness):
    time_out(run, witness, 137, "--grace", "0.1", *program("stubborn", "child"))


@pytest.mark.unix
def test_a_timeout_gives_124_though_the_command_then_exits_with_0(run, witness, report):
    time_out(run, witness, 124, "--grace", "10m", *program("tidy", "child"))
    assert report()["returncode"] == 0


def test_a_timeout_bounds_the_wait_for_leftovers(run, witness):
    time_out(run, witness, 124, "--leftovers", "wait", *family(root="exit"))


@pytest.mark.parametrize("timeout", ["0", "1m", "0.5h", "2d", "600s"])
def test_a_timeout_of_zero_is_none_and_units_are_understood(run, timeout):
    run("--timeout", timeout, *python("import time; time.sleep(0.1)")).finish()


@pytest.mark.unix
def test_the_timeout_falls_while_it_is_itself_suspended(run, witness, report):
    for timeout in (1, 4, PATIENCE / 2):
        cli = run("--timeout", timeout, "--grace", "0.1", *family("stubborn"))
        wait_until(lambda: witness.notes("child.pid") or cli.poll() is not None, "a child")  # noqa: B023
        cli.send_signal(signal.SIGSTOP)
        try:
            children = [
                it for it in witness.running() if [str(it.pid)] == witness.notes("child.pid")
            ]
            if children and not witness.notes("child.signals"):
                wait_gone(*children)
                assert psutil.Process(cli.pid).status() == psutil.STATUS_STOPPED
                break
        finally:
            cli.send_signal(signal.SIGCONT)
            cli.communicate(timeout=PATIENCE)
        # The machine was so busy that the timeout came first.
        for note in witness.folder.glob("child.*"):
            note.unlink()
    else:
        pytest.fail("the timeout always fell before the suspension")
    assert (cli.returncode in (124, 137), report()["ended_by"]) == (True, "timeout")


@pytest.mark.parametrize("spell", [" {} ".format, "{}\r\n".format, "\ufeff{}".format, str.upper])
def test_stray_white_space_and_case_change_no_option(run, witness, report, spell):
    given = {"timeout": "10m", "grace": "1 s", "leftovers": "release", "signal": "sigterm"}
    given |= {"max-memory": "2gib", "max-processes": "50", "max-cpu-time": "1h"}
    cli, child = leave(run, witness, *(f"--{name}={spell(it)}" for name, it in given.items()))
    assert cli.wait(PATIENCE) == 0
    assert is_running(child)


@pytest.mark.parametrize("words", [["--version"], ["run", "--version"]], ids=" ".join)
def test_the_version(owners, words):
    assert owners.run(SCRIPT, *words) == f"proctree-native {pt.__version__}\n"


@pytest.mark.parametrize("subcommand", ["run", "kill"])
def test_the_help_gives_the_librarys_default(owners, subcommand):
    grace = pt.kill_tree.__defaults__[0]
    assert f"(default: {grace:g})" in " ".join(owners.run(SCRIPT, subcommand, "--help").split())


def leave(run, witness, *args, child="sleeper"):
    cli = run(*args, *family(child, root="go"), stdout=subprocess.DEVNULL)
    leftover = witness.alive("child")
    witness.tell("root.go")
    return cli, leftover


def test_leftovers_are_stopped_and_named(run, witness):
    cli, child = leave(run, witness)
    cli.finish()
    assert_gone(child)
    assert f"({child.pid}). To leave them running, pass --leftovers release\n" in cli.errors


@pytest.mark.parametrize("policy", ["stop", "keep"])
def test_a_given_policy_stops_them_in_silence(run, witness, report, policy):
    cli, child = leave(run, witness, "--leftovers", policy)
    cli.finish()
    assert_gone(child)
    assert cli.errors == ""
    assert listed(report, "terminated") + listed(report, "killed") == [child.pid]


def test_released_leftovers_outlive_it(run, witness, report):
    cli, child = leave(run, witness, "--leftovers", "release")
    assert cli.wait(PATIENCE) == 0
    assert is_running(child)
    assert report()["stop"] is None


def test_awaited_leftovers_finish_by_themselves(run, witness, report):
    cli, _ = leave(run, witness, "--leftovers", "wait", child="gated")
    with pytest.raises(subprocess.TimeoutExpired):
        cli.wait(1.5)
    witness.tell("child.go")
    cli.finish()
    assert not report()["stop"]["attempted"]


@pytest.mark.linux
def test_a_hostile_name_comes_out_as_safe_text(run, witness, report):
    name = b"\x1b[2J\n\xff\xc2\x9b\xe2\x80\xaex"
    cli = run(*family("renamed", name.hex(), root="go"), text=False)
    witness.alive("child")
    witness.tell("root.go")
    cli.finish()
    (line,) = cli.errors.decode().splitlines()
    assert line.isprintable()
    assert r"\x1b[2J\n" in line
    assert report()["stop"]["terminated"][0]["name"] == "\x1b[2J\n\\xff\x9b\u202ex"


@pytest.mark.parametrize(
    ("command", "code"),
    [
        ("proctree-no-such-program", 127),
        pytest.param("./missing\n\x1b\udcff", 127, marks=pytest.mark.unix),
        pytest.param("./report.json", 126, marks=pytest.mark.unix),
        pytest.param("/", 126, marks=pytest.mark.unix),
    ],
)
def test_a_command_that_cannot_run_gives_126_or_127_and_one_line(run, report, command, code):
    cli = run(command)
    cli.finish(code)
    assert cli.errors.startswith("proctree-native: cannot run '")
    assert cli.errors[:-1].isprintable()
    assert (report()["ended_by"], report()["exit_code"], report()["pid"]) == ("error", code, None)


@pytest.mark.unix
@pytest.mark.parametrize(
    ("text", "code", "words"),
    [
        (b"#!/bin/sh\r\necho ran\r\n", 127, [r"interpreter '/bin/sh\r'", "CR LF"]),
        pytest.param(
            b"#!/usr/bin/env sh\r\necho ran\r\n",
            127,
            [r"env sh\r'", "CR LF"],
            marks=pytest.mark.linux,
        ),
        (b"#! /no/such/shell -e\n", 127, ["interpreter '/no/such/shell' was not found"]),
        (b"\x7fELF\2\1\1\0\0\necho ran\n", 126, ["format error"]),
    ],
)
def test_a_file_that_cannot_run_is_explained(run, witness, text, code, words):
    (witness.folder / "tool").write_bytes(text)
    (witness.folder / "tool").chmod(0o755)
    cli = run("tool", env={"PATH": f"{witness.folder}:{os.environ['PATH']}"})
    assert cli.finish(code) == ""
    assert [it for it in words if it not in cli.errors.splitlines()[-1]] == []


@pytest.mark.unix
def test_only_the_command_line_gives_a_script_to_the_shell(run, witness):
    script = witness.folder / "plain"
    script.write_text("echo ran")
    script.chmod(0o755)
    assert run(script).finish() == "ran\n"
    for library in (subprocess, pt):
        with pytest.raises(OSError, match="format error"):
            library.run([script])


@pytest.mark.parametrize(
    "options",
    [
        *(["--timeout", bad] for bad in ("nan", "inf", "-1", "soon", "", "1x")),
        ["--grace", "-1"],
        ["--leftovers", "kill"],
        ["--signal", "0"],
        *(["--max-memory", bad] for bad in ("0", "-1", "2X", "G", "1,5G", "nan", "9" * 400)),
        *(["--max-processes", bad] for bad in ("0", "1.5", "many")),
        *(["--max-cpu-time", bad] for bad in ("0", "soon")),
        ["--unknown"],
        ["--report", "missing/report.json"],
        ["--report", ""],
    ],
    ids=lambda options: " ".join(options)[:30],
)
def test_bad_usage_gives_125_and_runs_nothing(run, options):
    cli = run(*options, "--", *python("print('ran')"))
    assert cli.finish(125) == ""
    assert options[0].lstrip("-") in cli.errors.splitlines()[-1]
    assert "Traceback" not in cli.errors


@pytest.mark.parametrize("words", [[], ["run"], ["run", "--"], ["dance"]], ids=" ".join)
def test_a_missing_command_shows_the_usage(owners, words):
    cli = owners.start(SCRIPT, *words)
    cli.finish(125)
    assert cli.errors.startswith("usage: proctree-native")


@pytest.mark.linux
def test_a_report_that_cannot_be_written_gives_125(run):
    cli = run("--report", "/dev/full", "true")
    cli.finish(125)
    assert "No space left" in cli.errors


@pytest.mark.unix
@pytest.mark.parametrize("name", ["SIGTERM", "SIGHUP", "SIGINT", "SIGUSR1"])
def test_a_signal_is_passed_on_to_the_tree_and_then_ends_it(run, witness, report, name):
    number = signal.Signals[name]
    cli = run("--grace", FOREVER, *family("tidy", 0.2))
    child = witness.alive("child")
    cli.send_signal(number)
    assert cli.wait(PATIENCE) == -number
    assert_gone(child)
    assert (witness.notes("child.signals"), witness.notes("child.cleaned")) == ([name], [""])
    assert (report()["ended_by"], report()["exit_code"]) == ("signal", 128 + number)


@pytest.mark.unix
@pytest.mark.parametrize("second", ["SIGTERM", "SIGINT"])
@pytest.mark.parametrize("first", ["SIGTERM", "SIGINT"])
def test_a_second_signal_skips_the_grace(run, witness, report, first, second):
    cli = run("--grace", FOREVER, *program("stubborn", "root"))
    root = witness.alive("root")
    cli.send_signal(signal.Signals[first])
    witness.wait_for("root.signals")
    cli.send_signal(signal.Signals[second])
    cli.finish(-signal.Signals[first], timeout=PATIENCE)
    assert_gone(root)
    assert (listed(report, "killed"), cli.errors) == ([root.pid], "")


@pytest.mark.unix
def test_ctrl_c_reaches_the_command_once(owners, witness):
    with Terminal(owners, SCRIPT, "run", "--grace", FOREVER, *program("tidy", "root", 0.5)) as tty:
        root = witness.alive("root")
        tty.ctrl_c()
        tty.owner.finish(-signal.SIGINT)
    assert_gone(root)
    assert (witness.notes("root.signals"), tty.owner.errors) == (["SIGINT"], "")


@pytest.mark.unix
def test_a_command_that_outlasts_ctrl_c_gets_the_polite_signal(owners, witness):
    with Terminal(owners, SCRIPT, "run", "--grace", 2, *program("stubborn", "root")) as tty:
        witness.alive("root")
        tty.ctrl_c()
        witness.wait_for("root.signals", lines=2)
        tty.owner.terminate()
        tty.owner.finish(-signal.SIGINT)
    assert witness.notes("root.signals") == ["SIGINT", "SIGTERM"]


@pytest.mark.unix
def test_a_second_ctrl_c_skips_the_grace(owners, witness):
    with Terminal(owners, SCRIPT, "run", "--grace", FOREVER, *program("stubborn", "root")) as tty:
        root = witness.alive("root")
        # Two that come before the first is handled are one.
        wait_until(lambda: tty.ctrl_c() or tty.owner.poll() is not None, "the end")
        tty.owner.communicate(timeout=PATIENCE)
    assert_gone(root)


@pytest.mark.linux
def test_a_sigint_from_a_process_is_passed_on_at_a_terminal_too(owners, witness):
    with Terminal(owners, SCRIPT, "run", "--grace", FOREVER, *program("tidy", "root")) as tty:
        witness.alive("root")
        wait_until(lambda: psutil.Process(tty.owner.pid).num_threads() > 1, "its listener")
        tty.owner.send_signal(signal.SIGINT)
        tty.owner.finish(-signal.SIGINT, timeout=PATIENCE)
    assert witness.notes("root.signals") == ["SIGINT"]


@pytest.mark.unix
def test_a_signal_that_nohup_ignores_stays_ignored(run, witness):
    cli = run(*program("gated", "root"), wrapper=["nohup"])
    witness.alive("root")
    os.killpg(cli.pid, signal.SIGHUP)
    witness.tell("root.go")
    assert cli.finish() == "root\n"


def test_killing_it_stops_the_tree(run, witness):
    cli = run(*family())
    child = witness.alive("child")
    cli.kill()
    wait_gone(child)


@pytest.mark.linux
def test_a_command_that_kills_its_keeper_is_reported_as_not_clean(run, report):
    is_keeper = '[ "$(cat /proc/$PPID/comm)" = proctree-keeper ] && kill -9 $PPID && break'
    cli = run("sh", "-c", f"for _ in $(seq 2000); do {is_keeper}; sleep 0.01; done; sleep 20")
    cli.finish(128 + signal.SIGTERM if PIDFD_REMEMBERS else 125)
    assert "lost track" in cli.errors
    assert (report()["ended_by"], report()["stop"]["clean"]) == ("exit", False)


@pytest.mark.linux
@pytest.mark.root
def test_a_survivor_is_named_and_turns_success_into_125(run, witness, report):
    cli = run(
        *program("launcher", "root", "go", *program("other_user", "survivor")),
        wrapper=["setpriv", "--bounding-set=-kill", "--inh-caps=-kill"],
    )
    survivor = witness.alive("survivor")
    witness.tell("root.go")
    assert cli.wait(PATIENCE) == 125
    assert f"({survivor.pid}) survived: " in cli.stderr.readline()
    assert listed(report, "survivors") == [survivor.pid]
