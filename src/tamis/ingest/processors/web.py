"""Processors that take URLs, domains and user agents apart."""

from functools import cache, lru_cache
from typing import Any
from urllib.parse import unquote, urlsplit

from tamis.errors import IllegalArgumentError
from tamis.ingest.document import Document, Step
from tamis.ingest.options import Input, Options, changing
from tamis.ingest.paths import path_of

MAX_AGENT_LENGTH = 1024  # that is looked at
_AGENT_PROPERTIES = ("name", "os", "device", "original", "version")
_DESKTOP_SYSTEMS = {"Windows", "Mac OS X", "Linux", "Ubuntu", "Fedora", "Debian", "Chrome OS", "FreeBSD", "OpenBSD"}
_TABLET_WORDS = ("iPad", "Tablet", "Kindle", "Silk", "PlayBook")
_PHONE_WORDS = ("Mobi", "iPhone", "iPod", "Phone", "BlackBerry")


def uri_parts(options: Options) -> Step:
    given, target = Input(options), options.path("target_field", "url")
    keeps_original, removes = options.flag("keep_original", True), options.flag("remove_if_successful")

    def step(document: Document) -> None:
        if (text := given.read(document)) is not None:
            target.set(document, parts_of_uri(text) | ({"original": text} if keeps_original else {}))
            if removes and given.path.text != target.text:
                given.path.remove(document)

    return step


def parts_of_uri(text: str) -> dict[str, Any]:
    try:
        uri = urlsplit(text)
        port = uri.port
        if " " in text and not uri.scheme:
            raise ValueError
    except ValueError:
        raise IllegalArgumentError(f"unable to parse URI [{text[:1000]}]") from None
    user_info, _, host = uri.netloc.rpartition("@")
    path, user_info = unquote(uri.path), unquote(user_info)
    _, dot, extension = path.rpartition("/")[2].rpartition(".")
    username, colon, password = user_info.partition(":")
    optional = {
        "extension": extension if dot else None,
        "fragment": unquote(uri.fragment) or None,
        "port": port,
        "query": unquote(uri.query) or None,
        "user_info": user_info or None,
        "username": username if colon else None,
        "password": password if colon else None,
    }
    domain = host if port is None else host.rpartition(":")[0]
    always = {"scheme": uri.scheme or None, "domain": domain or None, "path": path}
    return always | {name: value for name, value in optional.items() if value is not None}


def registered_domain(options: Options) -> Step:
    given, target = Input(options, ignore_missing=True), options.text("target_field", "")

    def step(document: Document) -> None:
        if (domain := given.read(document)) is not None:
            for name, value in _parts_of_domain(domain).items():
                path_of(f"{target}.{name}" if target else name).set(document, value)

    return step


def _parts_of_domain(domain: str) -> dict[str, str]:
    if (suffix := _public_suffixes().publicsuffix(domain, keep_case=True)) is None:
        return {}
    registered = _public_suffixes().privatesuffix(domain, keep_case=True)
    subdomain = registered and domain.removesuffix(".").removesuffix(registered).removesuffix(".")
    parts = {"domain": domain, "registered_domain": registered, "top_level_domain": suffix, "subdomain": subdomain}
    return {name: value for name, value in parts.items() if value}


@cache
def _public_suffixes() -> Any:
    from publicsuffixlist import PublicSuffixList  # it reads a long list

    return PublicSuffixList(accept_unknown=False, only_icann=True)


def user_agent(options: Options) -> Step:
    if "regex_file" in options:
        raise options.fault("regex_file", "is not supported: the patterns are those of the package [ua-parser]")
    if not options.flag("ecs", True):
        raise options.fault("ecs", "must be true: the fields are those of the Elastic Common Schema")
    properties = [name.lower() for name in options.texts("properties", list(_AGENT_PROPERTIES))]
    if unknown := set(properties) - set(_AGENT_PROPERTIES):
        problem = f"illegal property value [{min(unknown)}]. valid values are [{', '.join(_AGENT_PROPERTIES)}]"
        raise options.fault("properties", problem)
    extracts_type = options.flag("extract_device_type")

    def describe(text: str, _: Document) -> dict[str, Any]:
        known = _parse_agent(text[:MAX_AGENT_LENGTH], extracts_type) | {"original": text}
        chosen = ((name, known[name]) for name in properties if name in known)
        return {name: value.copy() if type(value) is dict else value for name, value in chosen}

    return changing(options, Input(options), describe, target="user_agent")


@lru_cache(maxsize=4096)
def _parse_agent(text: str, extracts_type: bool) -> dict[str, Any]:
    import ua_parser  # it compiles a thousand patterns

    found = ua_parser.parse(text)
    agent, system, device = found.user_agent, found.os, found.device.family if found.device else "Other"
    described: dict[str, Any] = {"name": agent.family if agent else "Other", "device": {"name": device}}
    if version := _version(agent):
        described["version"] = version
    if system is not None:
        described["os"] = {"name": system.family}
        if version := _version(system):
            described["os"] |= {"version": version, "full": f"{system.family} {version}"}
    if extracts_type:
        described["device"]["type"] = _device_type(text, device, system.family if system else None)
    return described


def _version(product: Any) -> str:
    return product and ".".join(filter(None, (product.major, product.minor, product.patch, product.patch_minor)))


def _device_type(text: str, device: str, system: str | None) -> str:
    if device == "Spider":
        return "Robot"
    if any(word in text for word in _TABLET_WORDS):
        return "Tablet"
    if any(word in text for word in _PHONE_WORDS):
        return "Phone"
    return "Tablet" if system == "Android" else "Desktop" if system in _DESKTOP_SYSTEMS else "Other"
