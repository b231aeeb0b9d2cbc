"""Every test here must leave the standard library as it found it."""

import asyncio
import gc
import importlib.util
import multiprocessing.spawn
import os
import subprocess

import pytest
from support import program, wait_until


def _hookable():
    owners = [subprocess.Popen, asyncio.BaseEventLoop, os, multiprocessing.spawn]
    if importlib.util.find_spec("uvloop"):
        owners.append(importlib.import_module("uvloop").Loop)
    return [dict(vars(owner)) for owner in owners]


@pytest.fixture(autouse=True)
def is_unhooked():
    """A function that tells whether every attribute is the original one."""
    before = _hookable()

    def is_unhooked():
        gc.collect()
        return _hookable() == before

    yield is_unhooked
    wait_until(is_unhooked, "the hooks to be removed")


@pytest.fixture
def family(witness):
    """A command whose child, "child", is in a session of its own and gets no signal passed on."""
    return program("launcher", "root", "wait,session", *program("sleeper", "child"))
