"""The keys that a first start makes, and how they reach the operator."""

import shlex
import shutil
import sys
from collections.abc import Mapping

import structlog

from gateway.accounts.roster import Grant
from gateway.core import Core
from gateway.files import write_private

log = structlog.get_logger()

_WELCOME = """
egressgate made two keys. Keep them: they are not shown again.

  agent  {agent}
  admin  {admin}

Try it from another terminal:

  curl -x {proxy} https://example.com/
  curl {api}/contents -H 'x-api-key: {agent}' -d '{{"urls": ["https://example.com/"]}}'
  {command} audit list
"""
_KEY_FILE = """\
# Made at the first start. Move these somewhere safe, then delete this file.
EGRESSGATE_API_KEY={agent}
EGRESSGATE_ADMIN_KEY={admin}
EGRESSGATE_URL={api}
HTTPS_PROXY={proxy}
"""


async def make_first_keys(core: Core, urls: Mapping[str, str]) -> None:
    settings = core.settings
    if settings.clients:
        return
    if "default" not in settings.policies:
        if not await core.keys.active():
            log.warning("no client can call yet; run `egressgate keys create NAME --policy POLICY`")
        return
    grants = [Grant("agent"), Grant("admin", scopes=["admin"])]
    keys = await core.keys.create_first(grants)
    await core.refresh_keys()  # another worker may have made them just now
    if not keys:
        return
    for grant in grants:
        core.recorder.admin("key_created", name=grant.name)
    agent, admin = keys
    proxy = urls["proxy"].replace("://", f"://agent:{agent}@")
    facts = {"agent": agent, "admin": admin, "api": urls["api"], "proxy": proxy}
    if sys.stdout.isatty():
        print(_WELCOME.format(**facts, command=_command()), flush=True)  # noqa: T201
    else:
        path = settings.server.data_dir / "first-keys.env"
        write_private(path, _KEY_FILE.format(**facts).encode())
        log.info("made the first keys", path=str(path))


def _command() -> str:
    """How to run us from another shell, which may not have this environment on its PATH."""
    return "egressgate" if shutil.which("egressgate") == sys.argv[0] else shlex.quote(sys.argv[0])
