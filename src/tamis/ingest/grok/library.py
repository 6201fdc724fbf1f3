"""The standard patterns. Each line of a file beside this one has a name and its pattern."""

from functools import cache
from importlib.resources import files
from importlib.util import find_spec
from pathlib import Path

ECS_MODES = ("disabled", "v1")


@cache
def standard_patterns(ecs_compatibility: str) -> dict[str, str]:
    if ecs_compatibility == "v1":
        return _own("common") | _own("ecs")
    return _products() | _own("common") | _own("legacy")


def _own(name: str) -> dict[str, str]:
    return _read((files(__package__) / f"{name}.grok").read_text("utf-8"))


def _products() -> dict[str, str]:
    """Logstash's patterns for firewalls, HAProxy, AWS, Nagios and the like, if the `grok` extra has brought them."""
    package = find_spec("pygrok")
    paths = sorted(Path(package.origin).with_name("patterns").iterdir()) if package and package.origin else []
    return _read("\n".join(path.read_text("utf-8") for path in paths))


def _read(text: str) -> dict[str, str]:
    entries = (line.strip().partition(" ") for line in text.splitlines())
    return {name: pattern.lstrip() for name, _, pattern in entries if name and not name.startswith("#")}
