import shutil

import pytest

from tests.rig import sealed


@pytest.fixture(scope="package", autouse=True)
def confinement():
    if reason := sealed.why_unavailable():
        pytest.skip(reason)
    if not shutil.which("bwrap"):
        pytest.skip("bubblewrap is not installed")
