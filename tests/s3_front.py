"""A front for MinIO, through which a test gives another store's answers, or keeps a job waiting."""

import http.client
import re
import ssl
import threading
import uuid
from contextlib import closing, nullcontext, suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import urlsplit


class Exchange(BaseHTTPRequestHandler):
    """One request. The front's `behaviour` answers it, or changes it, or leaves it to MinIO."""

    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def serve(self):
        self.body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        self.is_answered = False
        self.line = f"{self.client_address[0]} {self.command} {self.path}"
        self.server.lines.append(self.line)
        self.server.behaviour(self)
        if not self.is_answered:
            response = self.forward()
            for hold in list(self.server.holds):
                hold.wait_if_due(self)
            self.answer(*response)

    do_GET = do_HEAD = do_PUT = do_POST = do_DELETE = serve

    @property
    def is_commit(self):
        return self.command == "PUT" and self.path.endswith("/manifest.json")

    def forward(self):
        dropped = {"expect"} | self.server.signing
        headers = {name: text for name, text in self.headers.items() if name.lower() not in dropped}
        target = urlsplit(self.path)._replace(scheme="", netloc="").geturl()  # as a proxy, too
        with closing(http.client.HTTPConnection(self.server.store)) as connection:
            connection.request(self.command, target, self.body, headers)
            response = connection.getresponse()
            return response.status, response.read(), dict(response.getheaders())

    def answer(self, status, body=b"", headers=None):
        self.is_answered = True
        self.send_response_only(status)
        for name, text in ({"Content-Length": len(body)} | (headers or {})).items():
            if name != "Transfer-Encoding":
                self.send_header(name, str(text))
        self.end_headers()
        self.wfile.write(b"" if self.command == "HEAD" else body)

    def refuse(self, status, code, headers=None):
        self.answer(status, f"<Error><Code>{code}</Code></Error>".encode(), headers)

    def hang_up(self):
        self.is_answered = self.close_connection = True

    def stall(self):
        self.server.stalled.set()
        self.server.closing.wait()
        self.hang_up()

    def log_message(self, *_):
        pass


class Front(ThreadingHTTPServer):
    request_queue_size = 64

    def __init__(self, store, bucket, certificate=None, address="127.0.0.1", network=None):
        with network or nullcontext():
            super().__init__((address, 0), Exchange)
        self.store, self.behaviour = urlsplit(store).netloc, lambda _: None
        self.lines, self.holds, self.signing = [], [], set()
        self.stalled, self.closing = threading.Event(), threading.Event()
        self.url = f"http{'s' * bool(certificate)}://{address}:{self.server_port}"
        self.folder = f"s3://{bucket}/{uuid.uuid4().hex}"
        if certificate:
            context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
            context.load_cert_chain(certificate)
            self.socket = context.wrap_socket(self.socket, server_side=True)
        threading.Thread(target=self.serve_forever, args=[0.02], daemon=True).start()

    def strip_signatures(self):
        """For a bucket that is open to all. A change to a request would break its signature."""
        self.signing = {"authorization", "x-amz-security-token"}

    def hold(self, pattern, skipped=0):
        """The next request, after so many others, in whose `line` the pattern is found."""
        self.holds.append(hold := Hold(pattern, skipped))
        return hold

    def reset(self):
        self.behaviour = lambda _: None
        while self.holds:
            self.holds.pop().release()

    def finish_request(self, *arguments):
        with suppress(OSError):  # The client has given up.
            super().finish_request(*arguments)

    def close(self):
        self.reset()
        self.closing.set()
        self.shutdown()
        self.server_close()


class Hold:
    """One request is carried out, and its answer kept back. So a fault strikes a job at a known
    place in its work, however fast or slow the machine is."""

    def __init__(self, pattern, skipped):
        self.pattern, self.skipped = pattern, skipped
        self.client, self.released, self.lock = None, threading.Event(), threading.Lock()

    def wait_if_due(self, exchange):
        with self.lock:
            if self.client or not re.search(self.pattern, exchange.line):
                return
            self.skipped -= 1
            if self.skipped >= 0:
                return
            self.client = exchange.client_address[0]
        self.released.wait()

    def release(self):
        self.released.set()
