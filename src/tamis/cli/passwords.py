"""`tamis reset-password`."""

import time
from pathlib import Path

from tamis.cli.terminal import warn
from tamis.node.folder import DataFolder, FolderError, PasswordReset
from tamis.node.security.passwords import hash_password, new_secret

PATIENCE_SECONDS = 30
POLL_SECONDS = 0.05


def reset_password(*, data: Path = Path("data")) -> int:
    """Give the user elastic a new password, enable it, and print the password.

    Run it on a node's machine, as a user who may write to its data folder. The node may be running.

    Args:
        data: The data folder.
    """
    folder, password = DataFolder(data), new_secret()
    if not folder.security_path.is_dir():
        raise FolderError(f"[{folder.path}] is not the data folder of a node that has had sign-in on")
    folder.request_password_reset(PasswordReset(password_hash=hash_password(password)))
    print(password)
    if not folder.is_in_use():
        warn("The node is not running. The password holds from its next start.")
        return 0
    deadline = time.monotonic() + PATIENCE_SECONDS
    while folder.reset_path.exists():
        if time.monotonic() > deadline:
            warn("The node has yet to take the password. It will once it has sign-in on and reaches its cluster.")
            return 1
        time.sleep(POLL_SECONDS)
    return 0
