"""A place on the S3 server for one test, and ways to compare what is there."""

import os
import subprocess
import sys
import uuid

from fault_proxy import FaultProxy
from s3_server import BUCKET

import tstore

CLI = [sys.executable, "-m", "tstore"]


class Bucket:
    """A new prefix of the bucket, which the environment reaches through `proxy`."""

    def __init__(self, server, folder, monkeypatch, stack):
        self.server, self._folder, self._monkeypatch, self._stack = server, folder, monkeypatch, stack
        self.prefix = uuid.uuid4().hex
        self.url = f"s3://{BUCKET}/{self.prefix}"
        self.proxy = self.new_proxy()
        for name in list(os.environ):
            if name.startswith(("AWS_", "SSL_CERT_")) or name.lower().endswith("_proxy"):
                monkeypatch.delenv(name)
        self.config = folder / "aws-config"
        files = {"AWS_CONFIG_FILE": self.config, "AWS_SHARED_CREDENTIALS_FILE": folder / "aws-credentials"}
        self.set(**server.variables() | files | {"AWS_ENDPOINT_URL": self.proxy.endpoint})

    def set(self, **variables):
        for name, value in variables.items():
            self._monkeypatch.setenv(name, str(value))

    def new_proxy(self, **options):
        return self._stack.enter_context(FaultProxy(self.server, **options))

    def web_url(self, proxy):
        return f"{proxy.endpoint}/{BUCKET}/{self.prefix}"

    def objects(self):
        return self.server.objects(self.prefix)

    def new_path(self):
        return self._folder / f"{uuid.uuid4().hex}.tstore"

    def pulled(self, url=None, **options):
        """The contents of a new pull."""
        path = self.new_path()
        tstore.pull(url or self.url, path, **options)
        return contents_at(path)


def contents(catalog):
    return {name: (catalog[name].shape, catalog[name][...].tobytes()) for name in catalog}


def contents_at(location):
    with tstore.open(location) as opened:
        return contents(opened)


def run_cli(*arguments):
    return subprocess.run([*CLI, *map(str, arguments)], capture_output=True, text=True, timeout=60)
