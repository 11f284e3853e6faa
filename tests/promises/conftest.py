import contextlib

import pytest

from tests.exa.conftest import World
from tests.rig.gateway import Gateway
from tests.rig.servers import Hosts
from tests.state.conftest import with_clients


@pytest.fixture(scope="package")
def world(tmp_path_factory):
    """Every client may reach `site`. `peer` alone may not reach `far`."""
    with (
        contextlib.closing(Hosts()) as hosts,
        contextlib.closing(Gateway(tmp_path_factory.mktemp("promises"), hosts.dns())) as gateway,
    ):
        world = World(hosts, gateway)
        world.far = hosts.site()
        world.far_url = f"http://{world.far.authority}"
        gateway.allow(world.site, world.far).configure(
            policies={"tight": {"allow_private": [world.site.authority]}},
            llm={"max_tokens": 20},
        )
        with_clients(gateway, policy="tight").start()
        yield world
        assert world.canary.connections == 0
