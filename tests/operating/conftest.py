from tests.exa.conftest import _running, fresh, world

__all__ = ["_running", "fresh", "world"]
