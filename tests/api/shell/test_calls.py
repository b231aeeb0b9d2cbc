"""Calls on a shell: turns, the async forms, defaults, bad input, and what is left on disk."""

import asyncio
import os
import shutil
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import anyio
import proctree_native as pt
import pytest
from support import NOBODY, assert_gone, seccomp, wait_gone, wait_until
from support import shell as script

pytestmark = pytest.mark.unix

COUNT = "export N=$((${N-0} + 1))"
each_loop = pytest.mark.parametrize("loop", ["asyncio", "trio"])


def test_threads_and_tasks_of_any_loop_take_turns(scope):
    shell = scope.shell()

    async def tasks():
        async with anyio.create_task_group() as group:
            for _ in range(5):
                group.start_soon(shell.arun, COUNT)

    with ThreadPoolExecutor(7) as pool:
        calls = [pool.submit(anyio.run, tasks, backend=loop) for loop in ("asyncio", "trio")]
        calls += [pool.submit(shell.run, COUNT) for _ in range(5)]
    for call in calls:
        call.result()
    assert shell.env["N"] == "15"


def test_turns_come_in_the_order_of_the_calls(scope):
    shell = scope.shell()

    async def main():
        await asyncio.gather(*(shell.arun(f"export S=${{S}}{number}") for number in range(5)))

    asyncio.run(main())
    assert shell.env["S"] == "01234"


@each_loop
def test_cancelling_stops_that_command_and_frees_the_turn(scope, witness, home, loop):
    shell = scope.shell()

    async def main():
        await shell.arun(f"export A=before; {script('sleeper', 'server')} &")
        async with anyio.create_task_group() as group:
            group.start_soon(shell.arun, f"export A=after; {script('sleeper', 'child')}")
            child = await anyio.to_thread.run_sync(witness.alive, "child")
            group.start_soon(shell.arun, "touch never")
            await anyio.wait_all_tasks_blocked()
            group.cancel_scope.cancel()
        assert_gone(child)
        witness.alive("server")
        job = await shell.astart("echo $A")
        assert (await job.wait()).stdout == "before\n"
        await shell.arun("kill %1")
        witness.assert_nothing_left()

    anyio.run(main, backend=loop)
    assert not (home / "never").exists()


def test_a_call_that_could_never_get_its_turn_is_refused(scope):
    shell = scope.shell()
    with pytest.raises(RuntimeError, match="wait for ever"):
        shell.run("echo", on_output=lambda _: shell.run("true"))

    async def main():
        with pytest.raises(RuntimeError, match="wait for ever"):
            await shell.arun("echo", on_output=lambda _: shell.arun("true"))
        task = asyncio.create_task(shell.arun("sleep 60"))
        await asyncio.sleep(0)
        with pytest.raises(RuntimeError, match="wait for ever"):
            shell.run("true")
        task.cancel()

    asyncio.run(main())
    assert shell.run("echo well").stdout == "well\n"


@pytest.mark.linux
def test_ctrl_c_at_any_moment_leaves_the_shell_usable_and_no_file(owners, temporary):
    owner = owners.start(
        f"""
        import os, signal, tempfile, proctree_native as pt
        from interrupt_storm import timer
        tempfile.tempdir = {str(temporary)!r}
        signal.signal(signal.SIGALRM, timer.handle)
        shell = pt.Scope(grace=0).shell()
        shell.run("export A=kept")
        interrupted = 0
        for _ in range(300):
            try:
                timer.arm()
                shell.run("true")
                timer.disarm()
            except KeyboardInterrupt:
                timer.disarm()
                interrupted += 1
            assert os.listdir(tempfile.tempdir) == []
        print(interrupted > 100, shell.run("echo $A").stdout, end="")
        """
    )
    assert owner.finish() == "True kept\n"


def test_the_defaults_suit_a_model(scope, monkeypatch):
    monkeypatch.setenv("PAGER", "less")
    monkeypatch.setenv("GIT_PAGER", "less")
    shell = scope.shell()
    command = r"printf '\033[31mred\033[0m\n'; echo ${BASH_VERSION:+bash} $PAGER $GIT_PAGER >&2"
    assert shell.run(command).stdout == "red\nbash cat cat\n"
    assert scope.shell(env={"PAGER": "mine"}).run("echo $PAGER").stdout == "mine\n"
    outcome = shell.run(command, stderr=pt.PIPE, plain=False)
    assert (outcome.stdout, outcome.stderr) == ("\033[31mred\033[0m\n", "bash cat cat\n")


@pytest.mark.parametrize("original", [None, "/users/own"])
def test_a_bundles_loader_path_is_left_out(scope, monkeypatch, original):
    monkeypatch.setattr(sys, "_MEIPASS", "/bundle", raising=False)
    monkeypatch.setenv("LD_LIBRARY_PATH", f"/bundle:{original}" if original else "/bundle")
    monkeypatch.setenv("_PYI_ARCHIVE_FILE", "/app")
    outcome = scope.shell().run('echo "${LD_LIBRARY_PATH-none} ${_PYI_ARCHIVE_FILE-none}"')
    assert outcome.stdout == f"{original or 'none'} none\n"


@pytest.mark.linux
def test_a_limit_takes_that_command_and_nothing_else(scope, witness):
    shell = scope.shell(max_processes=10)
    shell.run(f"export A=before; {script('sleeper', 'server')} &")
    server = witness.alive("server")
    outcome = shell.run("export A=after; for i in $(seq 20); do sleep 60 & done; wait")
    assert (outcome.ended_by, shell.env["A"]) == ("processes", "before")
    witness.assert_nothing_left(but=[server])
    assert shell.run("kill -0 %1").returncode == 0


def test_input_and_a_terminal_work_as_in_a_scope(shell):
    assert shell.run("read line; export A=$line", input="typed\n").returncode == 0
    outcome = shell.run("[ -t 1 ] && echo $A; export B=1", pty=True)
    assert (outcome.stdout.strip(), shell.env["B"]) == ("typed", "1")


def test_a_terminals_size_does_not_carry_over(full):
    full.run("/bin/echo", pty=(30, 100))
    assert not {"COLUMNS", "LINES"} & set(full.env)
    assert full.run("/bin/echo $COLUMNS", pty=(40, 120)).stdout.strip() in ("", "120")


def test_a_job_shows_the_users_command(scope):
    job = scope.shell().start("sleep 60")
    assert job.args == "sleep 60"
    assert scope.jobs == [job]


@pytest.mark.parametrize(
    ("args", "options", "error", "match"),
    [
        ("touch ran\0", {}, ValueError, "NUL"),
        ([], {}, ValueError, "empty"),
        (None, {}, TypeError, "text or a list"),
        (["touch", 1], {}, TypeError, "text or a list"),
        ("touch ran #" + "x" * (16 << 20), {}, ValueError, "the limit is 16,777,216"),
        ("touch ran", {"shell": False}, TypeError, "no shell argument"),
        ("touch ran", {"timeout": -1}, ValueError, "timeout"),
        ("touch ran", {"timeuot": 1}, TypeError, "timeuot"),
        ("touch ran", {"env": {"A=B": ""}}, ValueError, "illegal"),
    ],
    ids=range(9),
)
def test_a_bad_call_runs_nothing_and_the_shell_goes_on(scope, home, args, options, error, match):
    shell = scope.shell()
    for call in (shell.run, shell.start):
        with pytest.raises(error, match=match):
            call(args, **options)
    assert shell.run("ls").stdout == "sub\n"


def test_a_bad_shell_is_refused_when_it_is_made(scope, home):
    (home / "fish").symlink_to("/bin/sh")
    for program, options, error in [
        ("no-such-shell", {}, FileNotFoundError),
        (home / "fish", {}, ValueError),
        (None, {"cwd": home / "missing"}, FileNotFoundError),
        (None, {"timeuot": 1}, TypeError),
        (None, {"max_output": -1}, ValueError),
        (None, {"rc": "~/.bashrc"}, TypeError),
        ([], {}, ValueError),
        (["env", 1], {}, TypeError),
        (["bash", "--login"], {}, ValueError),
    ]:
        with pytest.raises(error):
            scope.shell(program, **options)


def test_a_closed_scope_refuses_shells_and_their_commands(scope):
    shell = scope.shell()
    scope.stop()
    for call in (scope.shell, lambda: shell.run("true"), lambda: shell.start("true")):
        with pytest.raises(RuntimeError, match="closed"):
            call()


def test_secrets_are_in_no_argument_and_no_named_file(shell, temporary):
    shell.run("export SECRET=hunter2; umask 0")
    job = shell.start("cat; :", keep_state=True, stdin=pt.PIPE)
    job.write("started\n")  # Until it answers, it may have its libraries and its locale open.
    assert job.read(timeout=30) == "started\n"
    assert list(temporary.iterdir()) == []
    for process in job.tree.processes():
        assert "hunter2" not in " ".join(process.cmdline())
        assert not [it.path for it in process.open_files() if os.path.exists(it.path)]


def test_the_owners_death_leaves_no_secret_behind(full_program, owners, witness, temporary):
    owner = owners.start(
        f"""
        import os, proctree_native as pt
        os.environ["TMPDIR"] = {str(temporary)!r}
        shell = pt.Scope().shell({full_program!r})
        shell.run("export SECRET=hunter2")
        shell.run({"trap exit TERM; " + script("sleeper", "child") + "; true"!r})
        """
    )
    child = witness.alive("child")
    root = child.parent()
    owner.kill()
    wait_gone(child, root)
    assert list(temporary.iterdir()) == []


def test_it_needs_no_temporary_folder(shell, temporary):
    temporary.rmdir()
    shell.run(f"export TMPDIR={temporary} TMPPREFIX={temporary}/z; cd sub; sleep 60 &")
    outcome = shell.run('kill %1; echo "${PWD##*/}"')
    assert (outcome.returncode, outcome.stdout) == (0, "sub\n")


@pytest.mark.root
@pytest.mark.linux
@pytest.mark.skipif(not shutil.which("bwrap"), reason="needs bwrap")
def test_it_works_where_nothing_can_be_written(full_program, scope):
    code = f"""if True:
        import proctree_native as pt
        with pt.Scope() as scope:
            shell = scope.shell({full_program!r})
            print(shell.run("touch /tmp/no").returncode)
            shell.run("f() {{ echo $A; }}; A=kept; sleep 60 &")
            print(shell.run("kill %1 && f").stdout, end="")
    """
    sandbox = ["bwrap", "--ro-bind", "/", "/", "--dev-bind", "/dev/null", "/dev/null"]
    if scope.run([*sandbox, "true"]).returncode:
        pytest.skip("bwrap is refused here")
    outcome = scope.run([*sandbox, sys.executable, "-c", code])
    assert (outcome.stdout, outcome.stderr) == ("1\nkept\n", "")


def test_a_long_session_gathers_nothing(scope, no_leaks):
    shell = scope.shell()
    for _ in range(10):
        shell.start("true").wait()
        shell.run("sleep 60 & kill $!; wait")
        shell.run("sleep 60 &")
        shell.start("kill %1", keep_state=True).wait()
    scope.stop()


@pytest.mark.root
def test_another_users_shell_works(full_program, witness):
    if subprocess.call(["test", "-x", full_program], user=NOBODY):
        pytest.skip("that user cannot reach the program")
    with pt.Scope(user=NOBODY, cwd=witness.folder, env={"PATH": os.defpath}, timeout=30) as scope:
        shell = scope.shell(full_program)
        shell.run("mkdir own; cd own; A=$(id -u); sleep 60 &")
        assert shell.run("kill %1; jobs; echo $A").stdout == f"{NOBODY}\n"
        assert shell.cwd == str(witness.folder / "own")


def test_bytes_come_as_they_were_printed(scope):
    shell = scope.shell(text=False)
    assert shell.run(r"printf 'a\r\377\033[1m'").stdout == b"a\r\xff\033[1m"
    assert shell.run(r"printf 'a\rb'", plain=True).stdout == b"b"
    assert shell.run(r"printf 'a\rb'", text=True).stdout == "b"
    assert shell.run("printf a; exec 3</dev/null").stdout.startswith(b"a\n[What `exec` did")


@pytest.mark.parametrize("of_call", [True, False])
@pytest.mark.parametrize(("of_shell", "later"), [(True, "é\n"), (False, "é\n".encode())])
def test_read_has_the_shells_own_type(scope, of_shell, of_call, later):
    shell = scope.shell(text=of_shell)
    shell.run("(until [ -e go ]; do sleep 0.02; done; echo é) &", text=of_call)
    shell.run("touch go; wait")
    assert wait_until(shell.read, "the output") == later


@pytest.mark.parametrize("numbers", [(7, 8), (4, 6), (10, 246, 247)])
def test_pass_fds_are_the_commands_own(full_program, owners, numbers):
    owner = owners.start(
        f"""
        import os, proctree_native as pt
        for number in {numbers}:
            os.dup2(1, number)
        with pt.Scope() as scope:
            shell = scope.shell({full_program!r})
            shell.run("A=kept; sleep 60 &")
            writes = "; ".join(f"sh -c 'echo $0 >>/dev/fd/{{it}}' $A" for it in {numbers})
            outcome = shell.run(f"{{writes}}; B=too; kill %1", pass_fds={numbers})
            print(outcome.returncode, outcome.stdout, shell.run("echo $B; jobs").stdout, end="")
        """
    )
    assert owner.finish() == "kept\n" * len(numbers) + "0  too\n"


def test_a_low_limit_on_descriptors_leaves_room_for_ours(full_program, owners):
    owner = owners.start(
        f"""
        import resource, proctree_native as pt
        resource.setrlimit(resource.RLIMIT_NOFILE, (64, 64))
        with pt.Scope() as scope:
            shell = scope.shell({full_program!r})
            shell.run("A=kept; sleep 60 &")
            print(shell.run("kill %1 && echo $A").stdout, end="")
        """
    )
    assert owner.finish() == "kept\n"


@pytest.mark.parametrize("containment", [None, "group"])
def test_a_start_that_forks_passes_the_shell_its_descriptors(full_program, scope, containment):
    options = {"containment": containment} if containment else {}
    shell = scope.shell(full_program, preexec_fn=os.getpid, **options)
    shell.run("A=kept; sleep 60 &")
    assert shell.run("kill %1 && echo $A").stdout == "kept\n"


@pytest.mark.linux
def test_it_works_where_no_keeper_can_adopt(full_program, owners):
    code = f"""
        import warnings, proctree_native as pt
        warnings.simplefilter("ignore", pt.ContainmentWarning)
        with pt.Scope(timeout=20) as scope:
            shell = scope.shell({full_program!r})
            shell.run("A=kept")
            print(shell.run("echo $A").stdout, end="")
    """
    assert owners.run(code, wrapper=seccomp.command(["subreaper"], [])) == "kept\n"
