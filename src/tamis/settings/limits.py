"""The operating system's limits on this process."""

import resource
from contextlib import suppress


def allow_many_open_files() -> None:
    with suppress(ValueError, OSError):  # macOS refuses a limit that it calls unlimited
        _, most = resource.getrlimit(resource.RLIMIT_NOFILE)
        resource.setrlimit(resource.RLIMIT_NOFILE, (most, most))
