"""Storage in a bucket of S3, or of a server that speaks its API."""

import os
from collections.abc import Collection, Iterator
from contextlib import contextmanager
from datetime import timedelta
from typing import TYPE_CHECKING

from obstore.exceptions import AlreadyExistsError, BaseError
from obstore.store import HTTPStore, S3Store

from tamis.settings.repository import BucketSettings

if TYPE_CHECKING:
    from obstore.store import S3Config, S3Credential

_REQUEST_TIME = timedelta(minutes=5)  # for one chunk, on a slow link


class BucketStorage:
    """It talks to the one endpoint, with keys that it was given. Without keys, obstore would go looking for some."""

    def __init__(self, settings: BucketSettings) -> None:
        if not settings.bucket:
            raise ValueError("missing bucket")
        url, keys = settings.url(), _keys(settings)
        self._secrets = [keys["access_key_id"], keys["secret_access_key"], keys["token"]]
        config: S3Config = {
            "endpoint": url,
            "aws_endpoint_url_s3": url,  # or else the environment's would win
            "region": settings.region,
            "virtual_hosted_style_request": not settings.path_style_access,
        }
        if settings.server_side_encryption:
            config["server_side_encryption"] = "AES256"
        with self._explained():
            HTTPStore(url)  # sends nothing, but refuses a host or port at which S3Store would panic
            self._store = S3Store(
                settings.bucket,
                prefix=settings.base_path.strip("/") or None,
                config=config,
                client_options={"allow_http": url.startswith("http:"), "timeout": _REQUEST_TIME},
                retry_config={"max_retries": settings.max_retries},
                credential_provider=lambda: keys,
            )

    def write(self, path: str, data: bytes | memoryview) -> None:
        with self._explained():
            self._store.put(path, data, use_multipart=False)

    def claim(self, path: str, data: bytes) -> None:
        with self._explained():
            self._store.put(path, data, mode="create")

    def read(self, path: str) -> memoryview:
        with self._explained():
            return memoryview(self._store.get(path).bytes())

    def sizes(self, area: str) -> dict[str, int]:
        with self._explained():
            return {found["path"]: found["size"] for found in self._store.list_with_delimiter(area)["objects"]}

    def remove(self, paths: Collection[str]) -> None:
        with self._explained():
            self._store.delete(list(paths))

    @contextmanager
    def _explained(self) -> Iterator[None]:
        """A server's refusal may quote the keys."""
        try:
            yield
        except (BaseError, OSError) as error:
            text = str(error).partition("\n\nDebug source")[0]
            for secret in filter(None, self._secrets):
                text = text.replace(secret, "***")
            if isinstance(error, AlreadyExistsError):
                raise FileExistsError(text) from None
            raise (FileNotFoundError if isinstance(error, FileNotFoundError) else OSError)(text) from None


def _keys(settings: BucketSettings) -> "S3Credential":
    key, secret, token = settings.access_key, settings.secret_key, settings.session_token
    if not (key or secret or token):
        names = ("AWS_ACCESS_KEY_ID", "AWS_SECRET_ACCESS_KEY", "AWS_SESSION_TOKEN")
        key, secret, token = (os.environ.get(name, "") for name in names)
    if not key or not secret:
        raise ValueError(
            "missing credentials: give [access_key] and [secret_key], "
            "or start each node with AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY"
        )
    if not all(text.isascii() and text.isprintable() for text in (key, secret, token)):
        raise ValueError("the credentials must be printable ASCII")
    return {"access_key_id": key, "secret_access_key": secret, "token": token or None, "expires_at": None}
