"""One profile's adapter behind the real link and guard, aimed at a server on loopback."""

from gateway.providers.faults import reading_a_reply
from gateway.providers.link import Link
from gateway.providers.profile import Profile
from gateway.settings.services import ProviderSettings
from policy import Surroundings
from policy.net.identity import Caller, new_request_id

PROVIDER_KEY = "provider-key-0123456789"


class Adapter:
    def __init__(self, lab, service_class, site, key=PROVIDER_KEY, **settings):
        lab.dialler.routes["127.0.0.1", site.port] = site.port
        settings = ProviderSettings(**{"endpoint": f"http://{site.authority}"} | settings)
        self.lab, self.key, self.service = lab, key, service_class(settings)
        self.profile = Profile(settings.kind, self.service, Surroundings())

    def call(self, method, *arguments, **options):
        """`adapter.call("search", Query("tides"), 0)`"""
        caller = Caller(self.lab.agent, new_request_id(), "api")
        link = Link(self.profile, self.lab.client, caller, role=method, key=self.key)

        async def job():
            with reading_a_reply():
                return await getattr(self.service, method)(link, *arguments, **options)

        return self.lab.run(job())
