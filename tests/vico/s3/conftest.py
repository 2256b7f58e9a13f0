"""A front for MinIO, on loopback, through which a test gives another store's answers."""

import http.client
import json
import ssl
import threading
import uuid
from contextlib import ExitStack, closing, suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import urlsplit

import boto3
import pytest


class Exchange(BaseHTTPRequestHandler):
    """One request. The front's `behaviour` answers it, or changes it, or leaves it to MinIO."""

    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def serve(self):
        self.body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        self.is_answered = False
        self.server.behaviour(self)
        if not self.is_answered:
            self.answer(*self.forward())

    do_GET = do_HEAD = do_PUT = do_POST = do_DELETE = serve

    @property
    def is_commit(self):
        return self.command == "PUT" and self.path.endswith("/manifest.json")

    def forward(self):
        """Unsigned, since a change would break the signature. The bucket is open to all."""
        signing = "authorization", "x-amz-security-token", "expect"
        headers = {name: text for name, text in self.headers.items() if name.lower() not in signing}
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

    def __init__(self, store, bucket, certificate=None):
        super().__init__(("127.0.0.1", 0), Exchange)
        self.store, self.behaviour = store, lambda _: None
        self.stalled, self.closing = threading.Event(), threading.Event()
        self.url = f"http{'s' * bool(certificate)}://127.0.0.1:{self.server_port}"
        self.folder = f"s3://{bucket}/{uuid.uuid4().hex}"
        if certificate:
            context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
            context.load_cert_chain(certificate)
            self.socket = context.wrap_socket(self.socket, server_side=True)
        threading.Thread(target=self.serve_forever, args=[0.02], daemon=True).start()

    def finish_request(self, *arguments):
        with suppress(ConnectionError):  # The client has given up.
            super().finish_request(*arguments)

    def close(self):
        self.closing.set()
        self.shutdown()
        self.server_close()


@pytest.fixture(scope="session")
def open_bucket(s3_server):
    name = f"open-{uuid.uuid4().hex[:8]}"
    client = boto3.Session().client("s3")
    client.create_bucket(Bucket=name)
    grant = {"Effect": "Allow", "Principal": "*", "Action": "s3:*"}
    grant["Resource"] = [f"arn:aws:s3:::{name}", f"arn:aws:s3:::{name}/*"]
    policy = {"Version": "2012-10-17", "Statement": [grant]}
    client.put_bucket_policy(Bucket=name, Policy=json.dumps(policy))
    return name


@pytest.fixture
def start_front(s3_server, open_bucket, monkeypatch):
    """Each becomes the endpoint of every AWS service."""

    def start(certificate=None):
        front = Front(urlsplit(s3_server.url).netloc, open_bucket, certificate)
        stack.callback(front.close)
        monkeypatch.setenv("AWS_ENDPOINT_URL", front.url)
        monkeypatch.setenv("AWS_SDK_UA_APP_ID", uuid.uuid4().hex)  # A port may come twice.
        return front

    with ExitStack() as stack:
        yield start


@pytest.fixture
def front(start_front):
    return start_front()
