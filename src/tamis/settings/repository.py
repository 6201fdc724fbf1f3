"""The settings of a snapshot repository, for each of its types."""

import re

from tamis.settings.base import Setting, Settings
from tamis.settings.values import MAX_INT, boolean, byte_size, choice, integer, rate

SECRETS = ("access_key", "secret_key", "session_token")  # never shown again
MIN_CHUNK_SIZE = 1 << 10
MAX_CHUNK_SIZE = 16 << 20  # a restore holds one chunk in memory for each thread
# Stricter than S3's client, which panics at some text that is no URL.
_ENDPOINT = re.compile(r"(?:(https?)://)?((?:[\w.-]+|\[[0-9a-fA-F:]+\])(?::\d{1,5})?(?:/[\w.~-]+)*)/?", re.ASCII)


def _word(text: str) -> str:
    if not re.fullmatch(r"[\w.-]*", text, re.ASCII):
        raise ValueError("it may hold only letters, digits, dots, hyphens and underscores")
    return text


def _chunk_size(text: str) -> int:
    size = MAX_CHUNK_SIZE if text == "-1" else byte_size(text)
    if size < MIN_CHUNK_SIZE:
        raise ValueError("it must be >= 1kb")
    return min(size, MAX_CHUNK_SIZE)


class RepositorySettings(Settings):
    readonly = Setting("readonly", "false", boolean)
    compress = Setting("compress", "true", boolean)  # the catalog and the lists of contents; segments are compact
    chunk_size = Setting("chunk_size", "16mb", _chunk_size)
    snapshot_bytes_per_second = Setting("max_snapshot_bytes_per_sec", "0", rate)
    restore_bytes_per_second = Setting("max_restore_bytes_per_sec", "0", rate)
    max_snapshots = Setting("max_number_of_snapshots", str(MAX_INT), integer(1))


class FolderSettings(RepositorySettings):
    location = Setting("location", "", str)


class BucketSettings(RepositorySettings):
    bucket = Setting("bucket", "", _word)
    base_path = Setting("base_path", "", str)
    endpoint = Setting("endpoint", "", str)
    protocol = Setting("protocol", "https", choice("http", "https"))  # of an endpoint that names none
    region = Setting("region", "us-east-1", _word)
    path_style_access = Setting("path_style_access", "true", boolean)
    server_side_encryption = Setting("server_side_encryption", "false", boolean)
    max_retries = Setting("max_retries", "3", integer(0, 100))
    access_key = Setting("access_key", "", str)
    secret_key = Setting("secret_key", "", str)
    session_token = Setting("session_token", "", str)

    def url(self) -> str:
        """Raises ValueError, without quoting an endpoint that may hold a password."""
        if (found := _ENDPOINT.fullmatch(self.endpoint)) is None:
            raise ValueError("[endpoint] must look like [https://s3.eu-west-3.amazonaws.com]")
        scheme, rest = found.groups(default=self.protocol)
        return f"{scheme}://{rest}" if self.path_style_access else f"{scheme}://{self.bucket}.{rest}"
