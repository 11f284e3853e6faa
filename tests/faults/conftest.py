import contextlib
import resource
import shutil

import psutil
import pytest

from tests.browser.conftest import SHELL
from tests.rig.crowd import OK, Crowd
from tests.rig.waiting import eventually

LOAD = {"plain": 20, "tunnel": 10, "refused": 4, "vanishing_client": 4, "vanishing_origin": 2}
LOAD |= {"cold": 4, "cached": 4, "answer": 2}
needs_chromium = pytest.mark.skipif(
    not (shutil.which(SHELL) and shutil.which("certutil")), reason="Chromium is not installed"
)


@pytest.fixture
def crowd(sealed, authority):
    sealed.gateway.configure(extract={"workers": 1})
    return Crowd(sealed, authority)


def is_served(crowd, kinds=LOAD):
    return all(eventually(lambda kind=kind: crowd.visit(kind) == OK, 60) for kind in kinds)


def have_ended(processes):
    def runs(process):
        with contextlib.suppress(psutil.NoSuchProcess):
            return process.is_running() and process.status() != "zombie"

    return eventually(lambda: not any(map(runs, processes)), 60)


@contextlib.contextmanager
def no_descriptors(pid):
    """Those that are open stay so, but the process can open no other."""
    soft, hard = resource.prlimit(pid, resource.RLIMIT_NOFILE)
    resource.prlimit(pid, resource.RLIMIT_NOFILE, (3, hard))
    try:
        yield
    finally:
        resource.prlimit(pid, resource.RLIMIT_NOFILE, (soft, hard))
