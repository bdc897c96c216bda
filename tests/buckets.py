"""moto's S3 server on loopback, behind a layer that counts requests and fails the ones that a test picks."""

import logging
import os
import re
import socket
import threading
from contextlib import contextmanager
from http import HTTPStatus
from pathlib import Path
from typing import NamedTuple

from moto.core import DEFAULT_ACCOUNT_ID
from moto.moto_server.werkzeug_app import create_backend_app
from moto.s3.models import s3_backends
from werkzeug.serving import make_server
from werkzeug.wrappers import Request, Response

KEY_ID, SECRET, TOKEN = "AKIADUMMYKEYID", "dummy-secret-key", "dummy-session-token"


class Fault(NamedTuple):
    """An error page, which quotes credentials as S3's do. Status 0 drops the connection."""

    status: int = 503
    code: str = "SlowDown"
    after: bool = False  # the request takes effect first
    headers: tuple = ()


def only_bare_etags(request):
    """A `fault` that answers as Ceph does: an If-Match in quotes never matches."""
    return Fault(412, "PreconditionFailed") if '"' in request.headers.get("If-Match", "") else None


class Server:
    def __init__(self):
        self._moto = create_backend_app("s3")
        self._backend = s3_backends[DEFAULT_ACCOUNT_ID]["aws"]
        self._backend.create_bucket("lab", "us-east-1")
        # moto checks a write's condition and then writes, which is atomic only with one request at a time.
        self._mutex = threading.Lock()
        self._http = make_server("127.0.0.1", 0, self._answer, threaded=True)
        self.endpoint = f"http://127.0.0.1:{self._http.port}"
        self.requests = []
        self.fault = lambda request: None

    @contextmanager
    def running(self):
        logging.getLogger("werkzeug").setLevel(logging.CRITICAL)
        threading.Thread(target=self._http.serve_forever, args=[0.01], daemon=True).start()
        try:
            yield self
        finally:
            self._http.shutdown()

    def _answer(self, environ, start):
        request = Request(environ, populate_request=False)
        with self._mutex:
            self.requests.append(request)
            fault = self.fault(request)
            if fault is None or fault.after:
                response = Response.from_app(self._moto, environ, buffered=True)
            else:
                request.get_data()
        if fault and not fault.status:
            environ["werkzeug.socket"].shutdown(socket.SHUT_RDWR)
        elif fault:
            page = f"<Error><Code>{fault.code}</Code><Id>{KEY_ID}</Id><Token-0>{TOKEN}</Token-0></Error>"
            response = Response(page, HTTPStatus(fault.status), fault.headers)
        return (Response() if fault and not fault.status else response)(environ, start)

    def enter(self, patch, home):
        """Point this process and its children here, and away from any real settings and credentials."""
        for name in [name for name in os.environ if name.startswith("AWS_")]:
            patch.delenv(name)
        settings = {
            "AWS_ENDPOINT_URL": self.endpoint,
            "AWS_ACCESS_KEY_ID": KEY_ID,
            "AWS_SECRET_ACCESS_KEY": SECRET,
            "AWS_SESSION_TOKEN": TOKEN,
            "AWS_EC2_METADATA_DISABLED": "true",
            "AWS_CONFIG_FILE": f"{home}/aws-config",
            "AWS_SHARED_CREDENTIALS_FILE": f"{home}/aws-credentials",
            "BOTO_CONFIG": f"{home}/boto",
            "NO_PROXY": "127.0.0.1",
        }
        for name, value in settings.items():
            patch.setenv(name, value)
        self.fault = lambda request: None
        for key in self.objects():
            self._backend.delete_object("lab", key)
        self.requests.clear()

    def put(self, key, data, **options):
        self._backend.put_object("lab", key, data, **options)

    def upload(self, folder, prefix):
        for path in Path(folder).rglob("*.*"):
            self.put(f"{prefix}/{path.relative_to(folder).as_posix()}", path.read_bytes())
        return f"s3://lab/{prefix}"

    def objects(self, prefix=""):
        """The content below a prefix, by path, read past ifsce and past the faults."""
        with self._mutex:
            keys = self._backend.get_bucket("lab").keys
            return {key.removeprefix(prefix): keys[key].value for key in keys if key.startswith(prefix)}

    def published(self, prefix="out/"):
        found = self.objects(prefix).items()
        return {path: data for path, data in found if re.fullmatch(r"(?s)masks/.*|[^/]*\.csv", path)}
