"""nginx as the far side and Squid as the peer, both inside the sealed network."""

import contextlib
import os
import resource
import signal
import socket
import subprocess
import zlib

import trustme

from tests.rig.sealed import PUBLIC
from tests.rig.waiting import eventually

DOMAIN, SQUID_PORT, SMALL_BYTES, LARGE_BYTES = "sites.test", 3128, 1024, 64 << 20
PRIVATE_RANGES = (
    "0.0.0.0/8 10.0.0.0/8 100.64.0.0/10 127.0.0.0/8 169.254.0.0/16 172.16.0.0/12 "
    "192.168.0.0/16 ::1 fc00::/7 fe80::/10"
)


class Zone:
    """Gives every name in DOMAIN one of many addresses: with one, ports would run short."""

    def __init__(self):
        subprocess.run(["ip", "address", "add", "11.1.0.0/24", "dev", "lo"], check=True)

    def __contains__(self, name):
        return name.endswith(DOMAIN)

    def get(self, name, default=None):
        return [f"11.1.0.{zlib.crc32(name.encode()) % 250 + 1}"] if name in self else default


def _listens(place):
    with socket.socket() as sock:
        return sock.connect_ex(place) == 0


@contextlib.contextmanager
def _serving(command, place):
    with subprocess.Popen(command, start_new_session=True) as process:
        try:
            eventually(lambda: process.poll() is not None or _listens(place), 60)
            assert process.poll() is None, f"{command} did not start"
            yield process
        finally:
            with contextlib.suppress(ProcessLookupError):
                os.killpg(process.pid, signal.SIGKILL)


def nginx(folder, authority):
    """Serves /small and /large for every name in DOMAIN, and answers a POST once it is all read."""
    certificate = authority.ca.issue_cert(f"*.{DOMAIN}")
    certificate.private_key_and_cert_chain_pem.write_to_path(folder / "site.pem")
    (folder / "small").write_bytes(bytes(SMALL_BYTES))
    (folder / "large").write_bytes(bytes(LARGE_BYTES))
    spools = ("client_body", "proxy", "fastcgi", "uwsgi", "scgi")
    (folder / "nginx.conf").write_text(f"""
        user root root; daemon off; master_process off; pid nginx.pid; error_log stderr crit;
        events {{ worker_connections 12000; }}
        http {{
            {" ".join(f"{name}_temp_path spool;" for name in spools)}
            access_log off; sendfile on; keepalive_requests 1000000;
            client_max_body_size 0; client_body_buffer_size 2m;
            ssl_certificate site.pem; ssl_certificate_key site.pem; ssl_protocols TLSv1.3;
            server {{
                listen 80 backlog=4096; listen 443 ssl backlog=4096; root .;
                # A mirror makes nginx wait for the body, which it otherwise answers ahead of.
                location = /upload {{ mirror /nowhere; error_page 404 405 =200 /small; }}
                location = /nowhere {{ return 204; }}
            }}
        }}""")
    return _serving(["nginx", "-e", "stderr", "-p", folder, "-c", "nginx.conf"], (PUBLIC, 443))


def squid_can_read_hellos():
    return b"--with-openssl" in subprocess.check_output(["squid", "-v"])


def _reading_hellos(folder, denied_file):
    """It judges the name in a ClientHello and relays the rest unseen. The certificate is unused."""
    own = folder / "own.pem"
    trustme.CA().issue_cert(DOMAIN).private_key_and_cert_chain_pem.write_to_path(own)
    return f"""
        http_port 127.0.0.1:{SQUID_PORT} ssl-bump tls-cert={own} generate-host-certificates=off
        acl at_connect at_step SslBump1
        acl denied_name ssl::server_name --client-requested "{denied_file}"
        ssl_bump peek at_connect
        ssl_bump terminate denied_name
        ssl_bump splice all
    """


def squid(folder, keys, denied_file, *, reads_hellos=False):
    """With our default checks, as far as it has them, and a log. It keeps no cache."""
    port = f"http_port 127.0.0.1:{SQUID_PORT}"
    hashes = subprocess.check_output(
        ["openssl", "passwd", "-apr1", "-stdin"], input="\n".join(keys.values()), text=True
    )
    logins = (f"{name}:{hashed}\n" for name, hashed in zip(keys, hashes.split(), strict=True))
    (folder / "logins").write_text("".join(logins))
    (folder / "squid.conf").write_text(f"""
        {_reading_hellos(folder, denied_file) if reads_hellos else port}
        auth_param basic program /usr/lib/squid/basic_ncsa_auth {folder}/logins
        auth_param basic children 5 queue-size={2 * len(keys)}
        acl known proxy_auth REQUIRED
        acl web port 80 443
        acl denied dstdomain -n "{denied_file}"
        acl private dst {PRIVATE_RANGES}
        http_access deny !known
        http_access deny !web
        http_access deny denied
        http_access deny private
        http_access allow all
        cache deny all
        cache_mem 0
        access_log stdio:{folder}/squid-access.log
        cache_log {folder}/squid.log
        max_filedescriptors {min(resource.getrlimit(resource.RLIMIT_NOFILE)[1], 16_384)}
        pid_filename none
        pinger_enable off
        visible_hostname peer
    """)
    # It leaves shared memory behind, under names that any other Squid on this machine needs.
    subprocess.run(["mount", "-t", "tmpfs", "tmpfs", "/dev/shm"], check=True)
    # As root it would switch to a user that the namespace does not have.
    not_root = ["unshare", "--user", "--map-user=1000", "--map-group=1000"]
    return _serving(
        [*not_root, "squid", "-N", "-f", folder / "squid.conf"], ("127.0.0.1", SQUID_PORT)
    )
