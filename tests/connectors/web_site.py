"""A web site on loopback that keeps a log of what it is asked."""

import hashlib
import threading
from contextlib import contextmanager, suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from typing import NamedTuple


class Answer(NamedTuple):
    body: bytes | str = b""
    status: int = 200
    headers: tuple = ()


class Request(NamedTuple):
    path: str
    status: int
    headers: dict


def page(title, *links, head="", **headers):
    anchors = "".join(f'<a href="{link}"></a>' for link in links)
    return answer(f"<title>{title}</title>{head}<p>About {title}</p>{anchors}", **headers)


def answer(body=b"", status=200, **headers):
    return Answer(body, status, tuple((name.replace("_", "-"), value) for name, value in headers.items()))


def redirect(target, status=301):
    return answer(status=status, location=target)


class WebSite:
    """`pages` maps a path to an answer, or to a function that takes the handler and may return one."""

    def __init__(self):
        self.url = ""
        self.pages = {}
        self.requests = []
        self.etags = True

    def paths(self, status=None):
        return [request.path for request in self.requests if status in (None, request.status)]

    def serve(self, handler):
        found = self.pages.get(handler.path, Answer(status=404))
        if callable(found) and (found := found(handler)) is None:
            return
        body = found.body.encode() if isinstance(found.body, str) else found.body
        headers = {"content-type": "text/html"} | dict(found.headers)
        if self.etags:
            headers["etag"] = f'"{hashlib.sha256(body).hexdigest()}"'
        conditions = {"etag": "if-none-match", "last-modified": "if-modified-since"}
        same = any(name in headers and headers[name] == handler.headers[asked] for name, asked in conditions.items())
        status, body = (304, b"") if same and found.status == 200 else (found.status, body)
        self.requests.append(Request(handler.path, status, {k.lower(): v for k, v in handler.headers.items()}))
        handler.send_response(status)
        for name, value in ({"content-length": len(body)} | headers).items():
            handler.send_header(name, value)
        handler.end_headers()
        handler.wfile.write(body)


@contextmanager
def running_site(tls=None):
    site = WebSite()

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            with suppress(ConnectionError):  # the crawler hangs up on what it does not want
                site.serve(self)

        def log_message(self, *_):
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        if tls:
            server.socket = tls.wrap_socket(server.socket, server_side=True)
        site.url = f"{'https' if tls else 'http'}://127.0.0.1:{server.server_port}"
        threading.Thread(target=server.serve_forever, args=[0.005]).start()
        try:
            yield site
        finally:
            server.shutdown()
