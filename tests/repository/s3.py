"""moto's S3 server, on a free port of loopback."""

import logging
from itertools import count
from urllib.request import ProxyHandler, Request, build_opener

ACCESS_KEY, SECRET_KEY = "test-access-key", "test-secret-key"


class S3Server:
    def __enter__(self):
        from moto.server import ThreadedMotoServer  # slow to import

        logging.getLogger("werkzeug").setLevel(logging.ERROR)
        self._server = ThreadedMotoServer("127.0.0.1", port=0, verbose=False)
        self._server.start()
        self._numbers = count()
        self.url = f"http://127.0.0.1:{self._server.get_host_and_port()[1]}"
        return self

    def __exit__(self, *_):
        self._server.stop()

    def new_bucket(self):
        """The settings of a repository in it."""
        bucket = f"bucket-{next(self._numbers)}"
        build_opener(ProxyHandler({})).open(Request(f"{self.url}/{bucket}", method="PUT")).close()
        keys = {"access_key": ACCESS_KEY, "secret_key": SECRET_KEY}
        return {"bucket": bucket, "base_path": "some/prefix", "endpoint": self.url, **keys}
