from functools import partial

import pytest

from gateway.models.kinds import model_service
from gateway.providers.link import Link
from gateway.providers.profile import Profile
from gateway.settings.services import ProviderSettings
from policy import Surroundings, Url
from policy.net.identity import Caller, new_request_id
from tests.rig.models import FakeCohere, FakeOpenAi
from tests.rig.services import PROVIDER_KEY

FAKES = {"openai": FakeOpenAi, "cohere": FakeCohere}


class Model:
    """A model's adapter behind the real link and guard."""

    def __init__(self, lab, folder, kind, endpoint, name="m", key=PROVIDER_KEY, **settings):
        host, port, _ = Url.parse(endpoint).destination
        if host == "127.0.0.1":
            lab.dialler.routes[host, port] = port
        settings = ProviderSettings(kind=kind, endpoint=endpoint, **settings)
        self.lab, self.name, self.key = lab, name, key
        self.service = model_service(settings, folder)
        self.profile = Profile(kind, self.service, Surroundings())
        self.private = False
        self.pieces = []

    def link(self):
        caller = Caller(self.lab.agent, new_request_id(), "api")
        return Link(
            self.profile, self.lab.client, caller, role="answer", key=self.key, private=self.private
        )

    def calling(self, method, *arguments):
        return getattr(self.service, method)(self.link(), self.name, *arguments)

    def call(self, method, *arguments):
        return self.lab.run(self.calling(method, *arguments))

    def write(self, prompt):
        return self.call("write", prompt)

    def stream(self, prompt):
        async def keep(piece):
            self.pieces.append(piece)

        return self.call("write", prompt, keep)

    def similarities(self, query, passages):
        return self.call("similarities", query, passages)


@pytest.fixture
def make_model(lab, tmp_path):
    return partial(Model, lab, tmp_path / "models")


@pytest.fixture(params=FAKES)
def kind(request):
    return request.param


@pytest.fixture
def fake(hosts, kind):
    return FAKES[kind](hosts.site())


@pytest.fixture
def model(make_model, kind, fake):
    return make_model(kind, fake.endpoint)
