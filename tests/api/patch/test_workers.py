"""A `multiprocessing` worker keeps the patches that reached its start, under each start method."""

import multiprocessing
import textwrap

import pytest
from support import is_running, wait_gone

pytestmark = pytest.mark.parametrize("method", multiprocessing.get_all_start_methods())

PRELUDE = """
import contextlib, contextvars, enum, multiprocessing, subprocess, sys
from concurrent.futures import ProcessPoolExecutor, ThreadPoolExecutor

def is_contained():
    with subprocess.Popen([sys.executable, "-SEc", ""]) as process:
        return hasattr(process, "tree")

def in_thread(function, *args):
    with ThreadPoolExecutor(1) as threads:
        return threads.submit(contextvars.Context().run, function, *args).result()

def pool(method=sys.argv[1]):
    return ProcessPoolExecutor(1, multiprocessing.get_context(method))

def in_worker(function, *args):
    with pool() as workers:
        return workers.submit(function, *args).result(60)
"""


def script(main, definitions=""):
    body = textwrap.indent(f"import proctree_native as pt\n{textwrap.dedent(main)}", "    ")
    return f"{PRELUDE}{textwrap.dedent(definitions)}\nif __name__ == '__main__':\n{body}"


@pytest.mark.parametrize("patched", [True, False], ids=["patched", "control"])
def test_a_worker_s_death_stops_what_it_started(owners, witness, family, method, patched):
    source = script(
        f"""
        with pt.patch(everywhere=True) if {patched} else contextlib.nullcontext():
            worker = multiprocessing.get_context(sys.argv[1]).Process(target=work)
            worker.start()
        worker.join()
        note("joined")
        """,
        f"""
        def work():
            process = subprocess.Popen({family!r})
            announce("worker")
            idle()
        """,
    )
    owners.start(source, method)
    child = witness.alive("child")
    witness.alive("worker").kill()
    witness.wait_for("joined")
    if patched:
        wait_gone(child)
    else:
        assert is_running(child)


def test_only_workers_that_start_in_the_block_are_reached(owners, method):
    """The fork server is older than the block."""
    source = script("""
        with pool() as early:
            print(early.submit(is_contained).result())
            with pt.patch(everywhere=True):
                print(early.submit(is_contained).result(), in_worker(is_contained))
    """)
    assert owners.run(source, method).split() == ["False", "False", "True"]


def test_the_patch_outlasts_the_block_only_in_its_own_workers(owners, method):
    """The fork server starts in the block."""
    source = script("""
        with pool() as workers:
            with pt.patch(everywhere=True):
                print(workers.submit(is_contained).result())
            print(workers.submit(is_contained).result())
        print(in_worker(is_contained))
    """)
    assert owners.run(source, method).split() == ["True", "True", "False"]


def test_a_worker_s_own_workers_are_reached(owners, method):
    source = script(
        """
        with pt.patch(everywhere=True):
            print(*in_worker(ask_each))
        """,
        """
        def ask_each():
            answers = []
            for method in multiprocessing.get_all_start_methods():
                with pool(method) as workers:
                    answers.append(workers.submit(is_contained).result())
            return answers
        """,
    )
    assert set(owners.run(source, method).split()) == {"True"}


@pytest.mark.parametrize("everywhere", [True, False])
def test_it_reaches_the_same_threads_as_in_the_parent(owners, method, everywhere):
    source = script(f"""
        with pt.patch(everywhere={everywhere}):
            print(in_worker(is_contained), in_worker(in_thread, is_contained))
            print(in_thread(in_worker, is_contained))
    """)
    assert owners.run(source, method).split() == ["True", str(everywhere), str(everywhere)]


@pytest.mark.unix
def test_a_worker_gets_the_options_of_every_patch_but_no_scope(owners, method):
    source = script(
        """
        # The worker has no such classes.
        Level = enum.Enum("Level", {"GROUP": "group"}, type=str)
        Polite = enum.IntEnum("Polite", {"HUP": 1, "INT": 2})
        with pt.Scope() as scope, pt.patch(scope, True, containment=Level.GROUP, stop_signal=2):
            with pt.patch(stop_signal=Polite.HUP, grace=60.5, stop_on_drop=object()):
                print(*in_worker(terminate))
        """,
        """
        def terminate():
            process = subprocess.Popen(["sleep", "60"])
            process.terminate()
            return process.tree.containment, process.wait()
        """,
    )
    assert owners.run(source, method).split() == ["group", "-1"]


def test_what_a_worker_starts_as_it_imports_the_main_module_is_reached(owners, method):
    source = script(
        """
        with pt.patch(everywhere=True):
            if sys.argv[1] == "forkserver":
                multiprocessing.set_forkserver_preload([])
            print(in_worker(answer))
        """,
        """
        AT_IMPORT = __name__ == "__main__" or is_contained()

        def answer():
            return AT_IMPORT
        """,
    )
    assert owners.run(source, method) == "True\n"


def test_the_package_need_only_be_on_the_parent_s_path(owners, method):
    source = script("""
        with pt.patch(everywhere=True):
            print(in_worker(is_contained))
    """)
    # Workers inherit -I and -S, so neither PYTHONPATH nor the site's folders lead to the package.
    launcher = f"""
        import os, subprocess, sys
        with open("isolated.py", "w") as file:
            file.write(f"import sys; sys.path += {{sys.path!r}}\\n" + {source!r})
        sys.exit(subprocess.call([sys.executable, "-IS", "isolated.py", sys.argv[1]]))
    """
    assert owners.run(launcher, method) == "True\n"
