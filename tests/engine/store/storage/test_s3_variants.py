"""Servers that differ from Amazon's S3, as mocks on loopback."""

import base64
import hashlib
import os
import threading
import time
from http.server import BaseHTTPRequestHandler, HTTPServer

import pytest

from rolecast.engine.store.ledger import Ledger
from rolecast.engine.store.output import Output
from rolecast.engine.store.storage import s3_client

KEY_WRITE_SECONDS = 0.2
"""It stands for R2's second between two writes to a key."""


class StrictS3(BaseHTTPRequestHandler):
    """Limits writes as R2 does, and wants Content-MD5 on a deletion as older MinIO does."""

    def do_HEAD(self):
        self._answer(404)

    def do_GET(self):
        self._answer(200, "<ListBucketResult></ListBucketResult>")

    def do_PUT(self):
        body = self._body()
        if time.monotonic() - self.server.written_at < KEY_WRITE_SECONDS:
            return self._answer(429, "<Error><Code>TooManyRequests</Code></Error>")
        self.server.written_at = time.monotonic()
        self.server.written.append(body)
        self._answer(200)

    def do_POST(self):
        md5 = base64.b64encode(hashlib.md5(self._body()).digest()).decode()
        if self.headers["Content-MD5"] != md5:
            return self._answer(400, "<Error><Code>MissingContentMD5</Code></Error>")
        self._answer(200, "<DeleteResult><Deleted><Key>a</Key></Deleted></DeleteResult>")

    def log_message(self, *_):
        pass

    def _body(self):
        return self.rfile.read(int(self.headers["Content-Length"]))

    def _answer(self, status, text=""):
        self.send_response(status)
        self.send_header("Content-Length", str(len(text)))
        self.send_header("ETag", '"tag"')
        self.end_headers()
        self.wfile.write(text.encode())


@pytest.fixture
def server(monkeypatch):
    with HTTPServer(("127.0.0.1", 0), StrictS3) as server:
        server.written = []
        server.written_at = 0.0
        variables = {
            "AWS_ENDPOINT_URL": f"http://127.0.0.1:{server.server_port}",
            "AWS_ACCESS_KEY_ID": "test",
            "AWS_SECRET_ACCESS_KEY": "test",
            "AWS_REGION": "us-east-1",
            "AWS_EC2_METADATA_DISABLED": "true",
            "AWS_CONFIG_FILE": os.devnull,
        }
        for name, value in variables.items():
            monkeypatch.setenv(name, value)
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        yield server
        server.shutdown()


@pytest.mark.slow
def test_the_ledger_waits_out_a_limit_on_writes_to_its_key(server, monkeypatch):
    monkeypatch.setattr(s3_client, "_THROTTLE_SECONDS", KEY_WRITE_SECONDS)
    ledger = Ledger(Output.at("s3://bucket/out"), "run")
    for usd in (1, 2, 3):
        ledger.accounts["worker"] = usd
        ledger.save()
    assert len(server.written) == 3
    assert b'"worker":3' in server.written[-1]


def test_a_deletion_carries_its_md5(server):
    with s3_client.s3_client("bucket", "a") as s3:
        response = s3.delete_objects(Bucket="bucket", Delete={"Objects": [{"Key": "a"}]})
    assert response["Deleted"] == [{"Key": "a"}]
