"""How to reach another cluster: its address and TLS, and the settings under `cluster.remote.NAME`."""

import re
import ssl
from collections.abc import Mapping
from typing import NamedTuple

from tamis.errors import IllegalArgumentError
from tamis.settings.base import RawValue, Setting, Settings
from tamis.settings.values import MAX_PORT, boolean, choice, comma_list, duration

REMOTE_PREFIX = "cluster.remote."
_SECRETS = ("credentials", "password")
_NAME = re.compile(r"\w[\w-]*", re.ASCII)
# Stricter than a URL, so that an allow-list and the HTTP client cannot read different hosts in one.
_ADDRESS = re.compile(r"(https?)://([\w.-]+|\[[0-9a-f:.]+\]):(\d{1,5})((?:/[\w.~%-]*)*)", re.ASCII | re.IGNORECASE)

verification_mode = choice("full", "certificate", "none")


class Address(NamedTuple):
    scheme: str
    authority: str  # host:port
    path_prefix: str

    @classmethod
    def parse(cls, text: str) -> "Address":
        match = _ADDRESS.fullmatch(text)
        if match is None or not 0 < int(match[3]) <= MAX_PORT:
            raise ValueError("must be of the form [scheme]://[host]:[port](/[pathPrefix])?")
        return cls(match[1].lower(), f"{match[2].lower()}:{int(match[3])}", match[4].rstrip("/"))

    def __str__(self) -> str:
        return f"{self.scheme}://{self.authority}{self.path_prefix}"


class Tls(NamedTuple):
    verification_mode: str
    authorities: str = ""  # as PEM
    authorities_file: str = ""
    certificate_file: str = ""
    key_file: str = ""


def _seeds(text: str) -> list[Address]:
    return [Address.parse(seed if "://" in seed else f"http://{seed}") for seed in comma_list(text)]


def _authorities(text: str) -> str:
    try:
        if text:
            ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT).load_verify_locations(cadata=text)
    except (OSError, TypeError):
        raise ValueError("it must be the text of certificates in PEM") from None
    return text


class RemoteSettings(Settings):
    """Of one remote cluster."""

    mode = Setting("mode", "sniff", choice("sniff", "proxy"))
    seeds = Setting("seeds", "", _seeds)
    proxy_address = Setting("proxy_address", "", _seeds)
    skip_unavailable = Setting("skip_unavailable", "false", boolean)
    connect_timeout = Setting("initial_connect_timeout", "10s", duration)
    credentials = Setting("credentials", "", str)  # an encoded API key
    username = Setting("username", "", str)
    password = Setting("password", "", str)
    authorities = Setting("ssl.certificate_authorities", "", _authorities)
    verification = Setting("ssl.verification_mode", "full", verification_mode)

    @property
    def addresses(self) -> list[Address]:
        return self.proxy_address if self.mode == "proxy" else self.seeds

    @property
    def tls(self) -> Tls:
        return Tls(self.verification, self.authorities)

    def problem(self) -> str | None:
        """With the settings as a whole, which may come from several sources."""
        if not self.addresses or (self.seeds and self.proxy_address):
            return "it needs either [seeds], or [proxy_address] with the [mode] proxy"
        if bool(self.username) != bool(self.password) or (self.username and self.credentials):
            return "it takes either [credentials], or both [username] and [password]"
        if not self.credentials.isprintable():
            return "[credentials] must be an encoded API key"
        return None if self.connect_timeout else "[initial_connect_timeout] must be above zero"


def read_remotes(given: Mapping[str, RawValue]) -> dict[str, RemoteSettings]:
    """`given` is what stands under the prefix."""
    by_cluster: dict[str, dict[str, RawValue]] = {}
    for path, value in given.items():
        name, _, setting = path.partition(".")
        if not _NAME.fullmatch(name):
            raise IllegalArgumentError(f"[{name[:100]}] is no name for a remote cluster: use letters, digits, - and _")
        by_cluster.setdefault(name, {})[setting] = value
    remotes = {}
    for name, settings in by_cluster.items():
        try:
            remotes[name] = RemoteSettings(settings)
        except IllegalArgumentError as error:
            raise IllegalArgumentError(f"[{REMOTE_PREFIX}{name}]: {error.reason}") from None
    return remotes


def check_remotes(
    before: Mapping[str, RemoteSettings], after: Mapping[str, RemoteSettings], given: Mapping[str, object]
) -> None:
    """`given` is what a change has set. Whoever does not know a secret cannot have it sent elsewhere."""
    for name, remote in after.items():
        old = before.get(name)
        problem = None if old is not None and old.raw == remote.raw else remote.problem()
        if old is not None and (old.addresses, old.tls) != (remote.addresses, remote.tls):
            for secret in _SECRETS:
                if remote.raw.get(secret) not in (None, given.get(f"{REMOTE_PREFIX}{name}.{secret}")):
                    problem = problem or f"[{secret}] must be given again when its addresses or TLS settings change"
        if problem:
            raise IllegalArgumentError(f"[{REMOTE_PREFIX}{name}]: {problem}")


def without_secrets(settings: Mapping[str, RawValue]) -> dict[str, RawValue]:
    return {
        name: value
        for name, value in settings.items()
        if not (name.startswith(REMOTE_PREFIX) and name.rpartition(".")[2] in _SECRETS)
    }
