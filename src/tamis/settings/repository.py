"""The settings of a snapshot repository, for each of its types."""

from urllib.parse import urlsplit

from tamis.settings.base import Setting, Settings
from tamis.settings.values import MAX_INT, boolean, byte_size, choice, integer, rate

SECRETS = ("access_key", "secret_key", "session_token")  # never shown again
MIN_CHUNK_SIZE = 1 << 10
MAX_CHUNK_SIZE = 16 << 20  # a restore holds one chunk in memory for each thread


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
    bucket = Setting("bucket", "", str)
    base_path = Setting("base_path", "", str)
    endpoint = Setting("endpoint", "", str)
    protocol = Setting("protocol", "https", choice("http", "https"))  # of an endpoint that names none
    region = Setting("region", "us-east-1", str)
    path_style_access = Setting("path_style_access", "true", boolean)
    server_side_encryption = Setting("server_side_encryption", "false", boolean)
    max_retries = Setting("max_retries", "3", integer(0, 100))
    access_key = Setting("access_key", "", str)
    secret_key = Setting("secret_key", "", str)
    session_token = Setting("session_token", "", str)

    def url(self) -> str:
        """Raises ValueError, without quoting an endpoint that may hold a password."""
        url = urlsplit(self.endpoint if "://" in self.endpoint else f"{self.protocol}://{self.endpoint}")
        if url.scheme not in ("http", "https") or not url.hostname or url.username or url.query or url.port == 0:
            raise ValueError("[endpoint] must look like [https://s3.eu-west-3.amazonaws.com]")
        host = url.netloc if self.path_style_access else f"{self.bucket}.{url.netloc}"
        return f"{url.scheme}://{host}{url.path.rstrip('/')}"
