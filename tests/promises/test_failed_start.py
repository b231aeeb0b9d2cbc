"""A start that fails leaves nothing, and waits for nothing."""

import os
import subprocess
import sys
import types

import proctree_native as pt
import pytest
from support import assert_gone


@pytest.mark.unix
@pytest.mark.parametrize("containment", ["auto", "group"])
@pytest.mark.parametrize("leftovers", ["keep", "release"])
def test_what_preexec_fn_started_is_killed_if_the_exec_fails(
    owners, witness, containment, leftovers
):
    owner = owners.start(f"""
        import os, proctree_native as pt
        def start_helper():
            os.setpgid(0, 0)
            command = program("sleeper", "helper")
            os.posix_spawn(command[0], command, os.environ)
            wait_for("go")
        try:
            pt.Popen(
                ["/no/such/program"],
                preexec_fn=start_helper,
                containment={containment!r},
                leftovers={leftovers!r},
            )
        except FileNotFoundError:
            note("raised")
        idle()
    """)
    helper = witness.alive("helper")
    witness.tell("go")
    witness.wait_for("raised")
    assert_gone(helper)
    assert owner.poll() is None


@pytest.mark.unix
@pytest.mark.skipif(sys.version_info < (3, 12), reason="the standard library allows it until 3.12")
def test_preexec_fn_is_refused_while_the_interpreter_is_torn_down(owners):
    output = owners.run("""
        import os, proctree_native as pt

        class Late:
            def __del__(self, run=pt.run, hook=os.getpid, write=os.write, refusal=RuntimeError):
                try:
                    run(["/bin/sh", "-c", ":"], preexec_fn=hook)
                except refusal as error:
                    write(1, str(error).encode())

        late = Late()
    """)
    assert output == "preexec_fn not supported at interpreter shutdown"


@pytest.fixture(params=["Popen", "patched"])
def popen(request):
    with pt.patch():
        yield pt.Popen if request.param == "Popen" else subprocess.Popen


@pytest.mark.unix
@pytest.mark.parametrize(
    "streams",
    [
        {"stdin": pt.PIPE, "stdout": pt.PIPE, "stderr": pt.PIPE},
        {"stdin": pt.DEVNULL, "stdout": pt.PIPE, "stderr": pt.STDOUT},
        {"stdout": pt.DEVNULL},
    ],
    ids=str,
)
def test_an_unknown_user_leaves_no_new_stream_open(no_leaks, popen, streams):
    with pytest.raises(KeyError):
        popen(["true"], user="proctree-no-such-user", **streams)


@pytest.mark.unix
def test_an_interrupt_as_a_pipe_becomes_a_file_closes_nothing_twice(no_leaks, popen, monkeypatch):
    def interrupted(descriptor, *_):
        os.close(descriptor)  # As the dropped file object would.
        raise KeyboardInterrupt

    monkeypatch.setattr(subprocess, "io", types.SimpleNamespace(open=interrupted))
    with pytest.raises(KeyboardInterrupt):
        popen(["true"], stdin=pt.DEVNULL, stdout=pt.PIPE)


@pytest.mark.unix
def test_a_hooks_error_tells_what_was_being_handled():
    for module in (subprocess, pt):
        try:
            raise KeyError
        except KeyError as handled:
            with pytest.raises(subprocess.SubprocessError) as caught:
                module.run(["true"], preexec_fn=lambda: 1 / 0)
            assert caught.value.__context__ is handled
