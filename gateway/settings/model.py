"""Every setting, with its default."""

from decimal import Decimal
from pathlib import Path
from typing import Annotated, Any, Literal, Self

import platformdirs
from pydantic import Field, model_validator

from gateway import __version__
from gateway.settings.services import (
    EmbeddingSettings,
    LlmSettings,
    ProviderSettings,
    ResearchSettings,
    RoleSettings,
    SearchSettings,
    with_kinds,
)
from gateway.settings.values import (
    CdpUrl,
    Count,
    DnsServer,
    Dollars,
    FilePath,
    HeaderText,
    HostName,
    Items,
    Listen,
    ListenAddress,
    Name,
    Nat64Prefix,
    PlainProxyUrl,
    Ports,
    RuleText,
    Scope,
    Seconds,
    SecretReference,
    Section,
    UrlOrSecret,
    Word,
)
from policy import Address
from policy.net.limits import Timeouts

FIXED_AT_START = ("server", "network", "extract", "browser", "audit", "secrets")

_MIB = 1024 * 1024
_LOOPBACK = Address.parse("127.0.0.1")


def user_settings_folder() -> Path:
    return platformdirs.user_config_path("egressgate")


class ServerSettings(Section):
    api: ListenAddress = Listen(_LOOPBACK, 8080)
    proxy: ListenAddress = Listen(_LOOPBACK, 8090)
    admin: ListenAddress = Listen(_LOOPBACK, 8091)
    api_names: Items[HostName] = ()
    admin_names: Items[HostName] = ()
    data_dir: FilePath = Field(default_factory=lambda: platformdirs.user_data_path("egressgate"))
    database_url: UrlOrSecret | None = None
    workers: Annotated[int, Field(ge=1, le=256)] = 1
    tls_cert: FilePath | None = None
    tls_key: FilePath | None = None
    proxy_tls: bool = False
    drain_seconds: Annotated[float, Field(ge=0, le=86_400)] = 10

    @model_validator(mode="after")
    def _tls_is_whole(self) -> Self:
        if (self.tls_key or self.proxy_tls) and not self.tls_cert:
            raise ValueError("tls_key and proxy_tls need tls_cert")
        return self


class NetworkSettings(Section):
    dns_servers: Items[DnsServer] = ()
    dns_timeout_seconds: Annotated[float, Field(ge=0.01, le=600)] = 5
    ca_file: FilePath | None = None
    nat64_prefixes: Items[Nat64Prefix] = ()
    placeholder_dns: bool = False
    upstream_proxy: UrlOrSecret | None = None
    upstream_resolves_names: bool = False
    upstream_bypass: Items[RuleText] = ()


class PolicySettings(Section):
    allow: Items[RuleText] = ()
    deny: Items[RuleText] = ()
    allow_private: Items[RuleText] = ()
    allow_files: Items[FilePath] = ()
    deny_files: Items[FilePath] = ()
    allow_private_files: Items[FilePath] = ()
    allow_private_networks: bool = False
    ports: Ports = (80, 443)
    mode: Word[Literal["enforce", "report"]] = "enforce"
    non_tls: Items[RuleText] = ()


class ClientLimits(Section):
    max_connections: Count = 16_384
    requests_per_second: Annotated[float, Field(gt=0, le=10**9)] = 20_000
    bytes_per_second: Count | None = None
    bytes_per_day: Count | None = None


class OverallLimits(ClientLimits):
    max_connections: Count = 65_536
    requests_per_second: Annotated[float, Field(gt=0, le=10**9)] = 50_000
    client: ClientLimits = Field(default_factory=ClientLimits)


class ClientSettings(Section):
    key: SecretReference
    policy: Name = "default"
    org: Name = "default"
    scopes: Items[Word[Scope]] | None = None
    limits: ClientLimits = Field(default_factory=ClientLimits)


_TIMEOUTS = Timeouts()


class ProxySettings(Section):
    head_timeout_seconds: Seconds = _TIMEOUTS.head_timeout_seconds
    connect_timeout_seconds: Seconds = _TIMEOUTS.connect_timeout_seconds
    keep_alive_timeout_seconds: Seconds = _TIMEOUTS.keep_alive_timeout_seconds
    idle_timeout_seconds: Seconds = _TIMEOUTS.idle_timeout_seconds
    half_closed_timeout_seconds: Seconds = _TIMEOUTS.half_closed_timeout_seconds


class FetchSettings(Section):
    timeout_seconds: Seconds = 30
    max_bytes: Count = 20 * _MIB
    max_redirects: Annotated[int, Field(ge=0, le=100)] = 10
    concurrency: Count = 64
    host_concurrency: Count = 10
    user_agent: HeaderText = f"Mozilla/5.0 (compatible; egressgate/{__version__})"


class CacheSettings(Section):
    enabled: bool = True
    fresh_hours: Annotated[float, Field(ge=0, le=10**6)] = 24
    retention_days: Annotated[float, Field(gt=0, le=36_500)] = 30
    max_bytes: Count = 1024 * _MIB
    memory_bytes: Count = 64 * _MIB
    share_public_pages: bool = False


class BillingSettings(Section):
    enabled: bool = False
    reservation_seconds: Annotated[float, Field(ge=3, le=86_400)] = 30
    price_search_lite: Dollars = Decimal("0.004")
    price_search: Dollars = Decimal("0.007")
    price_search_deep: Dollars = Decimal("0.012")
    price_result_over_10: Dollars = Decimal("0.001")
    price_content_page: Dollars = Decimal("0.001")
    price_answer: Dollars = Decimal("0.005")
    price_find_similar: Dollars = Decimal("0.007")


class ExtractSettings(Section):
    workers: Count | None = None
    timeout_seconds: Seconds = 20
    max_memory_bytes: Annotated[int, Field(ge=256 * _MIB, le=2**62)] = 2048 * _MIB


class BrowserSettings(Section):
    enabled: bool = True
    executable: str | None = None
    cdp_url: CdpUrl | None = None
    proxy_listen: ListenAddress = Listen(_LOOPBACK, 0)
    proxy_url: PlainProxyUrl | None = None
    concurrency: Count = 4
    warm_contexts: Annotated[int, Field(ge=0, le=64)] = 2
    timeout_seconds: Seconds = 20
    max_connections: Count = 500

    @model_validator(mode="after")
    def _chrome_can_find_the_proxy(self) -> Self:
        if self.proxy_url and not self.proxy_listen.port:
            raise ValueError("proxy_url needs a fixed port in proxy_listen")
        if not self.proxy_url and self.proxy_listen.address.text in ("0.0.0.0", "::"):  # noqa: S104
            raise ValueError("with proxy_listen on every address, proxy_url must say which to use")
        return self


class AuditSettings(Section):
    key: SecretReference | None = None
    retention_days: Annotated[float, Field(gt=0, le=36_500)] = 90
    query_values: bool = False
    stdout: bool = False
    segment_bytes: Count = 64 * _MIB
    client_bytes_per_day: Count = 8192 * _MIB
    reserve_bytes: Count = 1024 * _MIB
    checkpoint_seconds: Seconds = 60


class McpSettings(Section):
    provider_tools: bool = False


class SecretSettings(Section):
    master_key: SecretReference | None = None


class Settings(Section):
    server: ServerSettings = Field(default_factory=ServerSettings)
    network: NetworkSettings = Field(default_factory=NetworkSettings)
    policies: dict[Name, PolicySettings] = Field(default_factory=dict)
    clients: dict[Name, ClientSettings] = Field(default_factory=dict)
    limits: OverallLimits = Field(default_factory=OverallLimits)
    proxy: ProxySettings = Field(default_factory=ProxySettings)
    fetch: FetchSettings = Field(default_factory=FetchSettings)
    cache: CacheSettings = Field(default_factory=CacheSettings)
    billing: BillingSettings = Field(default_factory=BillingSettings)
    extract: ExtractSettings = Field(default_factory=ExtractSettings)
    browser: BrowserSettings = Field(default_factory=BrowserSettings)
    audit: AuditSettings = Field(default_factory=AuditSettings)
    providers: dict[Name, ProviderSettings] = Field(default_factory=dict)
    roles: RoleSettings = Field(default_factory=RoleSettings)
    search: SearchSettings = Field(default_factory=SearchSettings)
    research: ResearchSettings = Field(default_factory=ResearchSettings)
    llm: LlmSettings = Field(default_factory=LlmSettings)
    embeddings: EmbeddingSettings = Field(default_factory=EmbeddingSettings)
    mcp: McpSettings = Field(default_factory=McpSettings)
    secrets: SecretSettings = Field(default_factory=SecretSettings)

    @model_validator(mode="before")
    @classmethod
    def _kinds_may_stand_for_names(cls, table: Any) -> Any:
        return with_kinds(table)

    @model_validator(mode="after")
    def _clients_have_policies(self) -> Self:
        for name, client in self.clients.items():
            if client.policy not in self.policies:
                raise ValueError(f"clients.{name}.policy: {self.no_such_policy(client.policy)}")
        return self

    @model_validator(mode="after")
    def _each_worker_can_listen_for_chrome(self) -> Self:
        if self.server.workers > 1 and self.browser.proxy_listen.port:
            raise ValueError(
                "browser.proxy_listen: workers cannot share a fixed port; use port 0, or replicas"
            )
        return self

    def reloaded(self, found: Settings) -> Settings:
        """What is in force once a running gateway has read `found`."""
        return found.model_copy(update={name: getattr(self, name) for name in FIXED_AT_START})

    def no_such_policy(self, name: str) -> str:
        known = ", ".join(self.policies) or "none"
        return f"there is no [policies.{name}] (the policies are: {known})"
