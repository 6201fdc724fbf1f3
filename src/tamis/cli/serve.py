"""`tamis serve`."""

import gc
import logging
from pathlib import Path
from typing import Annotated, Any

from cyclopts import Parameter

from tamis.cli.warm import load_engine
from tamis.errors import IllegalArgumentError
from tamis.node.folder import DataFolder
from tamis.server.logs import configure_logging
from tamis.server.sockets import listen
from tamis.settings import NodeSettings
from tamis.settings.values import comma_list


def serve(
    *,
    data: Path | None = None,
    host: str | None = None,
    port: int | None = None,
    etcd: str | None = None,
    name: str | None = None,
    transport_port: int | None = None,
    config: Path | None = None,
    overrides: Annotated[list[str] | None, Parameter(name="-E")] = None,
) -> None:
    """Run a node.

    Args:
        data: The data folder (path.data). By default ./data.
        host: The address to listen on (network.host). By default 127.0.0.1.
        port: The HTTP port (http.port). By default 9200.
        etcd: URLs of etcd, with commas between, to join the cluster named by cluster.name (etcd.endpoints).
        name: The node's name (node.name). By default the machine's.
        transport_port: The port for other nodes (transport.port). By default the HTTP port plus 100.
        config: A YAML file of settings. Options and -E override it.
        overrides: One setting, as name=value. May be repeated.
    """
    options = {
        NodeSettings.data_path.name: data,
        NodeSettings.host.name: host,
        NodeSettings.port.name: port,
        NodeSettings.etcd_endpoints.name: etcd,
        NodeSettings.node_name.name: name,
        NodeSettings.transport_port.name: transport_port,
    }
    if etcd is not None and not comma_list(etcd):
        raise IllegalArgumentError("--etcd needs a URL")
    settings = NodeSettings(
        (_read_file(config) if config else {})
        | dict(map(split_override, overrides or []))
        | {setting: value for setting, value in options.items() if value is not None}
    )
    check_vacancy(settings)
    configure_logging(settings)
    gc.disable()  # importing makes many objects and no garbage
    load_engine(logging.getLogger(__name__).warning)
    from tamis.server.process import run  # the engine takes a moment to import, and refusals should not wait for it

    gc.enable()
    run(settings)


def _read_file(path: Path) -> dict[str, Any]:
    import yaml

    try:
        given = yaml.load(path.read_bytes(), yaml.BaseLoader) or {}  # every value as text, so that `no` stays `no`
    except OSError as problem:
        raise IllegalArgumentError(f"cannot read [{path}]: {problem.strerror}") from None
    except yaml.YAMLError as problem:
        raise IllegalArgumentError(f"[{path}] is not valid YAML: {' '.join(str(problem).split())}") from None
    if not isinstance(given, dict):
        raise IllegalArgumentError(f"[{path}] must hold settings as `name: value`")
    return {name: value for name, value in NodeSettings.flatten(given).items() if value != ""}


def split_override(text: str) -> tuple[str, str]:
    name, equals, value = text.partition("=")
    if not equals:
        raise IllegalArgumentError(f"-E takes name=value, not [{text}]")
    return name, value


def check_vacancy(settings: NodeSettings) -> str:
    """Tries the port and the folder now, rather than after a first start has compiled the kernels.

    Returns the IP address that the node will listen on.
    """
    folder = DataFolder(Path(settings.data_path))
    folder.acquire()
    folder.release()
    with listen(settings.host, settings.port) as listener:
        return str(listener.getsockname()[0])
