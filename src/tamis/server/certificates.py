"""The certificate of the HTTP port: the operator's own, or one from an authority that the node makes for itself.

The authority lasts, so clients go on trusting it. The certificate is new at each start, since addresses change.
"""

import logging
import socket
import ssl
from datetime import UTC, datetime, timedelta
from ipaddress import ip_address
from pathlib import Path
from typing import NamedTuple, NoReturn

import psutil
from cryptography import x509
from cryptography.exceptions import InvalidSignature, UnsupportedAlgorithm
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import ec
from cryptography.x509.oid import ExtendedKeyUsageOID, NameOID

from tamis.errors import CorruptFileError, IllegalArgumentError
from tamis.node.folder import DataFolder
from tamis.settings import NodeSettings

logger = logging.getLogger(__name__)

AUTHORITY_LIFE = timedelta(days=30 * 365)
CERTIFICATE_LIFE = timedelta(days=820)  # Apple's systems accept no more than 825
CLOCK_SKEW = timedelta(days=1)
_ISSUED_NAME = "http.pem"
_USAGES = (
    *("digital_signature", "content_commitment", "key_encipherment", "data_encipherment", "key_agreement"),
    *("key_cert_sign", "crl_sign", "encipher_only", "decipher_only"),
)


class _Identity(NamedTuple):
    key: ec.EllipticCurvePrivateKey
    certificate: x509.Certificate

    def pem(self) -> bytes:
        pkcs8, unencrypted = serialization.PrivateFormat.PKCS8, serialization.NoEncryption()
        return self.key.private_bytes(serialization.Encoding.PEM, pkcs8, unencrypted) + self.public_pem()

    def public_pem(self) -> bytes:
        return self.certificate.public_bytes(serialization.Encoding.PEM)


def prepare(settings: NodeSettings, folder: DataFolder) -> None:
    """Call once at each start, before any of the node's processes asks for a `server_context`."""
    if settings.tls_key and not settings.tls_certificate:
        raise IllegalArgumentError(f"[{NodeSettings.tls_key.name}] needs [{NodeSettings.tls_certificate.name}]")
    if not settings.tls_certificate:
        _issue(settings, folder)
        logger.info("Clients must trust the certificate authority in [%s]", folder.authority_path)


def server_context(settings: NodeSettings, folder: DataFolder) -> ssl.SSLContext:
    certificate = settings.tls_certificate or folder.security_path / _ISSUED_NAME
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.minimum_version = ssl.TLSVersion.TLSv1_2
    try:
        context.load_cert_chain(certificate, settings.tls_key or None, _refuse_encrypted_key)
    except OSError as problem:
        cause = "they must be PEM files that belong together" if isinstance(problem, ssl.SSLError) else problem.strerror
        raise IllegalArgumentError(
            f"cannot use the certificate [{certificate}] with the key [{settings.tls_key or certificate}]: {cause}"
        ) from None
    return context


def _refuse_encrypted_key() -> NoReturn:
    raise IllegalArgumentError(f"the key in [{NodeSettings.tls_key.name}] must not be encrypted")


def _issue(settings: NodeSettings, folder: DataFolder) -> None:
    authority = _authority(folder)
    folder.write_secret(folder.authority_path, authority.public_pem())
    extensions = [
        x509.SubjectAlternativeName(_own_names(settings)),
        x509.ExtendedKeyUsage([ExtendedKeyUsageOID.SERVER_AUTH]),
    ]
    path = folder.security_path / _ISSUED_NAME
    folder.write_secret(path, _sign("Tamis node", extensions, authority).pem() + authority.public_pem())


def _authority(folder: DataFolder) -> _Identity:
    path = folder.authority_key_path
    if not path.exists():
        # Clients find an authority by its name, and may trust several.
        folder.write_secret(path, _sign(f"Tamis HTTP authority {folder.node_id()}", [], None).pem())
    return read_authority(path)


def read_authority(path: Path) -> _Identity:
    try:
        pem = path.read_bytes()
        key, certificate = serialization.load_pem_private_key(pem, None), x509.load_pem_x509_certificate(pem)
        certificate.verify_directly_issued_by(certificate)
        if not isinstance(key, ec.EllipticCurvePrivateKey) or key.public_key() != certificate.public_key():
            raise ValueError
        return _Identity(key, certificate)
    except (ValueError, TypeError, InvalidSignature, UnsupportedAlgorithm, x509.InvalidVersion):
        raise CorruptFileError(path, "it holds no key and certificate; remove it to have new ones made") from None


def _sign(common_name: str, extensions: list[x509.ExtensionType], authority: _Identity | None) -> _Identity:
    """Without an authority, it makes one."""
    key, now = ec.generate_private_key(ec.SECP256R1()), datetime.now(UTC)
    subject = x509.Name([x509.NameAttribute(NameOID.COMMON_NAME, common_name)])
    issuer, signing_key = (authority.certificate.subject, authority.key) if authority else (subject, key)
    until = now + (CERTIFICATE_LIFE if authority else AUTHORITY_LIFE)
    usage = "digital_signature" if authority else "key_cert_sign"
    builder = (
        x509.CertificateBuilder(issuer, subject, key.public_key(), x509.random_serial_number(), now - CLOCK_SKEW, until)
        .add_extension(x509.BasicConstraints(ca=authority is None, path_length=None), critical=True)
        .add_extension(x509.KeyUsage(**{name: name == usage for name in _USAGES}), critical=True)
        .add_extension(x509.SubjectKeyIdentifier.from_public_key(key.public_key()), critical=False)
        .add_extension(x509.AuthorityKeyIdentifier.from_issuer_public_key(signing_key.public_key()), critical=False)
    )
    for extension in extensions:
        builder = builder.add_extension(extension, critical=False)
    return _Identity(key, builder.sign(signing_key, hashes.SHA256()))


def _own_names(settings: NodeSettings) -> list[x509.GeneralName]:
    interfaces = [each for addresses in psutil.net_if_addrs().values() for each in addresses]
    addresses = [
        each.address.partition("%")[0] for each in interfaces if each.family in (socket.AF_INET, socket.AF_INET6)
    ]
    names = {
        "localhost",
        socket.gethostname(),
        settings.host,
        settings.publish_host,
        *settings.allowed_hosts,
        *addresses,
    }
    return [_general_name(name) for name in sorted(names) if name.isascii() and name.strip("*")]


def _general_name(name: str) -> x509.GeneralName:
    try:
        return x509.IPAddress(ip_address(name))
    except ValueError:
        return x509.DNSName(name)
