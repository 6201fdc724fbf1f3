"""Whether the HTTP port has TLS and sign-in. Off loopback it has both, unless a setting says otherwise."""

from ipaddress import ip_address
from typing import NamedTuple

from tamis.settings import NodeSettings


class Protection(NamedTuple):
    on_loopback: bool
    sign_in: bool
    tls: bool

    @classmethod
    def of(cls, settings: NodeSettings, bound_address: str) -> "Protection":
        on_loopback = ip_address(bound_address).is_loopback
        sign_in = settings.given(NodeSettings.sign_in, not on_loopback)
        has_certificate = bool(settings.tls_certificate or settings.tls_key)
        return cls(
            on_loopback, sign_in, settings.given(NodeSettings.tls, has_certificate or (sign_in and not on_loopback))
        )

    @property
    def scheme(self) -> str:
        return "https" if self.tls else "http"

    @property
    def warning(self) -> str | None:
        if self.on_loopback or (self.sign_in and self.tls):
            return None
        if not self.sign_in:
            return "Sign-in is off: anyone who can reach this node can read and change all data"
        return "TLS is off: passwords and data cross the network in the clear"
