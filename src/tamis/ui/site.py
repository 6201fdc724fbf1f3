"""The web app's files as replies. They hold no data, so they need no sign-in.

All but the page lie under a digest of their contents: a browser keeps them for good, and never mixes two releases.
"""

import hashlib
from collections import defaultdict
from collections.abc import Mapping
from functools import cached_property
from pathlib import Path
from string import Template

from tamis.api.router import Reply

HOME = "/_ui/"
STATIC = Path(__file__).with_name("static")
MEDIA_TYPES = {".js": "text/javascript", ".css": "text/css", ".svg": "image/svg+xml"}
STYLES = ["base", "widgets", "states", "charts", "discover", "screens"]  # served as one; later ones override
SHARED_FOLDERS = {"core", "widgets", "search", "charts"}
POLICY = (
    "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; connect-src 'self'; base-uri 'none'; "
    "form-action 'none'; frame-ancestors 'none'; require-trusted-types-for 'script'; trusted-types 'none'"
)
TO_HOME = Reply(302, {"Location": HOME.lstrip("/")}, b"")  # relative, so that a proxy may add a prefix
NOT_FOUND = Reply(404, {"Content-Type": "text/plain"}, b"The web app has no such file.\n")


class Site:
    def __init__(self, asks_for_sign_in: bool) -> None:
        self._asks_for_sign_in = asks_for_sign_in

    def answer(self, method: str, target: str, headers: Mapping[str, str]) -> Reply | None:
        """None if the request is for the API."""
        if method not in ("GET", "HEAD"):
            return None
        if target.startswith(HOME):
            return self._files.get(target.partition("?")[0].removeprefix(HOME), NOT_FOUND)
        if target == "/_ui" or (target == "/" and _opens_a_page(headers)):
            return TO_HOME
        return None

    @cached_property
    def _files(self) -> dict[str, Reply]:
        paths = [path for path in sorted(STATIC.rglob("*")) if path.suffix in (".js", ".svg")]
        contents = {path.relative_to(STATIC): path.read_bytes() for path in paths}
        contents[Path("styles.css")] = b"".join((STATIC / f"styles/{name}.css").read_bytes() for name in STYLES)
        folder = hashlib.sha256(b"".join(contents.values())).hexdigest()[:12]
        files = {
            f"{folder}/{path}": _reply(content, MEDIA_TYPES[path.suffix], "max-age=31536000")
            for path, content in contents.items()
        }
        page = Template((STATIC / "index.html").read_text(encoding="utf-8")).substitute(
            folder=folder, preloads=_preloads(folder, paths), sign_in="on" if self._asks_for_sign_in else "off"
        )
        return files | {"": _reply(page.encode(), "text/html", "no-cache")}


def _preloads(folder: str, paths: list[Path]) -> str:
    """Links that fetch modules together, not import by import. A screen's own wait in a template until it opens."""
    links: dict[str, str] = defaultdict(str)
    for path in paths:
        if path.parent != STATIC:
            links[path.parent.name] += f'<link rel="modulepreload" href="{folder}/{path.relative_to(STATIC)}">\n'
    return "".join(
        own if name in SHARED_FOLDERS else f'<template data-folder="{name}">\n{own}</template>\n'
        for name, own in links.items()
    )


def _opens_a_page(headers: Mapping[str, str]) -> bool:
    """Accept alone does not tell: Java's own client asks for HTML first."""
    return "text/html" in headers.get("accept", "") and "upgrade-insecure-requests" in headers


def _reply(content: bytes, media_type: str, caching: str) -> Reply:
    headers = {
        "Content-Type": f"{media_type}; charset=utf-8",
        "Cache-Control": caching,
        "Content-Security-Policy": POLICY,
        "Cross-Origin-Opener-Policy": "same-origin",
    }
    return Reply(200, headers, content)
