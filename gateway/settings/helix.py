"""Helix's environment variables, as our settings."""

from collections.abc import Iterator, Mapping

from gateway.errors import SettingsError
from gateway.settings.model import BillingSettings
from gateway.settings.services import ROLES

_NAMES = {
    "SEARCH_FETCH_ALLOW_PRIVATE_NETWORKS": "policies.default.allow_private_networks",
    "SEARCH_FETCH_CONCURRENCY": "fetch.concurrency",
    "SEARCH_BROWSER_PROXY_LISTEN_ADDR": "browser.proxy_listen",
    "SEARCH_BROWSER_PROXY_URL": "browser.proxy_url",
    "SEARCH_SEARXNG_BASE_URL": "providers.searxng.endpoint",
    "SEARCH_SEARXNG_ENGINES": "providers.searxng.engines",
    "SEARCH_EXA_BASE_URL": "providers.exa.endpoint",
    "SEARCH_LLM_PROVIDER": "llm.provider",
    "SEARCH_LLM_MODEL": "llm.model",
    "SEARCH_LLM_FAST_MODEL": "llm.fast_model",
    "SEARCH_LLM_STRONG_MODEL": "llm.strong_model",
    "SEARCH_EMBEDDINGS_PROVIDER": "embeddings.provider",
    "SEARCH_EMBEDDINGS_MODEL": "embeddings.model",
    **{
        f"SEARCH_{price.upper()}": f"billing.{price}"
        for price in BillingSettings.model_fields
        if price.startswith("price_")
    },
}
_PROVIDERS = {
    "native": {"providers.searxng.kind": "searxng", "roles.search": "searxng"},
    "exa": {"providers.exa.forward": "true", **{f"roles.{role}": "exa" for role in ROLES}},
}
_ENGINES, _PROVIDER = "SEARCH_SEARXNG_ENGINES", "SEARCH_PROVIDER"
EXA_KEY_VARIABLE = "SEARCH_EXA_API_KEY"


def helix_settings(environment: Mapping[str, str]) -> Iterator[tuple[str, str, str]]:
    """Each is a variable, the setting that it gives, and the value. A blank one is not set."""
    provider = environment.get(_PROVIDER, "").strip().lower()
    if not provider and (environment.get("SEARCH_SEARXNG_BASE_URL") or environment.get(_ENGINES)):
        provider = "native"
    if provider and provider not in _PROVIDERS:
        raise SettingsError(f'{_PROVIDER}: it must be "native" or "exa"')
    for setting, value in _PROVIDERS.get(provider, {}).items():
        yield _PROVIDER, setting, value
    for variable, setting in _NAMES.items():
        must_name_some = (variable, provider) == (_ENGINES, "native")
        if environment.get(variable) or (must_name_some and variable in environment):
            yield variable, setting, environment[variable]
    if environment.get(EXA_KEY_VARIABLE) or (
        provider == "exa" and not environment.get("EXA_API_KEY")
    ):
        yield EXA_KEY_VARIABLE, "providers.exa.key", f"env:{EXA_KEY_VARIABLE}"
