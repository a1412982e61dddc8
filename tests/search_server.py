"""A real OpenSearch or Elasticsearch on the loopback address, and a proxy that adds failures or TLS."""

import os
import re
import shutil
import socket
import ssl
import subprocess
import threading
import time
import uuid
from contextlib import contextmanager, suppress
from functools import cache
from pathlib import Path
from tempfile import TemporaryDirectory

import psutil
import requests
import trustme
from werkzeug.serving import make_server
from werkzeug.wrappers import Request, Response

OLDEST_JAVA = 17
_SETTINGS = (
    "discovery.type=single-node",
    "network.host=127.0.0.1",
    "cluster.routing.allocation.disk.threshold_enabled=false",
    "cluster.max_shards_per_node=10000",
)
_FRAMING = ("connection", "content-encoding", "content-length", "host", "transfer-encoding")


@cache
def find_java():
    """Returns the folder of the Java that Spark would use, or None if none runs or it is too old."""
    program = Path(os.environ["JAVA_HOME"], "bin/java") if os.environ.get("JAVA_HOME") else "java"
    try:
        said = subprocess.run([program, "-XshowSettings:properties", "-version"], capture_output=True, text=True).stderr
    except OSError:
        return None
    properties = dict(re.findall(r"^ +(\S+) = (.*)$", said, re.MULTILINE))
    return properties["java.home"] if float(properties.get("java.specification.version", 0)) >= OLDEST_JAVA else None


class SearchServer:
    """A subclass gives `name`, `home`, the start of its environment variables' names, and its own `settings`."""

    java_options = ""

    def __init__(self, folder, ports, heap):
        self.url, self._folder, self._ports, self._heap = f"http://127.0.0.1:{ports[0]}", folder, ports, heap
        self._user = "nobody" if os.geteuid() == 0 else None  # Both servers refuse to run as root.
        shutil.copytree(self.home, folder / "home")
        (folder / "home/plugins").mkdir(exist_ok=True)
        (folder / "scratch").mkdir()
        if self._user:
            subprocess.run(["chown", "-R", self._user, folder], check=True)

    @classmethod
    @contextmanager
    def running(cls, heap="1g"):
        with socket.create_server(("127.0.0.1", 0)) as one, socket.create_server(("127.0.0.1", 0)) as other:
            ports = one.getsockname()[1], other.getsockname()[1]
        with TemporaryDirectory() as folder:
            server = cls(Path(folder), ports, heap)
            try:
                server.start()
                yield server
            finally:
                server.kill()

    def start(self):
        environment = {
            "PATH": os.defpath,
            f"{self.variables}_JAVA_HOME": find_java(),
            f"{self.variables}_JAVA_OPTS": f"-Xms{self._heap} -Xmx{self._heap} {self.java_options}",
            f"{self.variables}_TMPDIR": str(self._folder / "scratch"),
        }
        settings = (*_SETTINGS, *self.settings, f"http.port={self._ports[0]}", f"transport.port={self._ports[1]}")
        command = [self._folder / "home/bin" / self.name.lower(), *(f"-E{setting}" for setting in settings)]
        with (self._folder / "output").open("w") as output:
            self.process = psutil.Popen(
                command, user=self._user, env=environment, cwd=self._folder, stdout=output, stderr=output
            )
        while True:
            assert self.process.poll() is None, (self._folder / "output").read_text()[-3000:]
            with suppress(requests.ConnectionError):
                if requests.get(f"{self.url}/_cluster/health?wait_for_status=yellow&timeout=5s").ok:
                    return
            time.sleep(0.2)

    def kill(self):
        """Elasticsearch's server is a child of the process that was started."""
        with suppress(psutil.NoSuchProcess):
            for process in (*self.process.children(recursive=True), self.process):
                process.kill()
        self.process.wait()

    def ask(self, method, path, body=None, login=None):
        answer = requests.request(method, self.url + path, json=body, auth=login)
        assert answer.ok, answer.text
        return answer.json()

    def delete_indices(self, pattern):
        """They are named one by one, since Elasticsearch refuses a wildcard."""
        for name in self.ask("GET", f"/{pattern}/_alias"):
            self.ask("DELETE", f"/{name}")

    @contextmanager
    def empty_store(self):
        """Gives the settings of a store that nothing else uses."""
        prefix = f"t{uuid.uuid4().hex}"
        yield {"url": self.url, "prefix": prefix}
        self.delete_indices(f"{prefix}-*")


class OpenSearch(SearchServer):
    name, variables = "OpenSearch", "OPENSEARCH"
    home = Path(os.environ.get("OPENSEARCH_HOME", "/opt/emrlens-opensearch/libexec/opensearch"))
    settings = ("node.attr.zone=a",)


class Elasticsearch(SearchServer):
    """It checks a login that is sent, and lets a request without one do anything."""

    name, variables = "Elasticsearch", "ES"
    home = Path(os.environ.get("ES_HOME", "/opt/emrlens-elasticsearch"))
    java_options = "-XX:TieredStopAtLevel=1"  # It runs too briefly to gain from the slower compiler.
    settings = (
        "xpack.security.enabled=true",
        "xpack.security.autoconfiguration.enabled=false",
        "xpack.security.authc.anonymous.roles=superuser",
    )


class Proxy:
    """It passes requests and answers on as they are. `answer` can reply in the server's place, or change its reply."""

    def __init__(self, url, *, tls=None):
        self._url, self.requests = url, []
        self.answer = lambda request, forward: forward()
        self._http = make_server("127.0.0.1", 0, Request.application(self._serve), threaded=True, ssl_context=tls)
        self.url = f"{'https' if tls else 'http'}://127.0.0.1:{self._http.port}"

    def _serve(self, request):
        def forward(body=None):
            answer = requests.request(
                request.method,
                self._url + request.full_path,
                data=body or request.get_data(),
                headers=_without_framing(request.headers),
            )
            return Response(answer.content, answer.status_code, _without_framing(answer.headers))

        self.requests.append((request.path, request.headers))
        return self.answer(request, forward)

    def __enter__(self):
        threading.Thread(target=self._http.serve_forever, args=[0.02], daemon=True).start()
        return self

    def __exit__(self, *_):
        self._http.shutdown()


def certified(ca_file):
    """Returns TLS settings for a proxy, and writes the certificate of the authority that signed for it."""
    authority, tls = trustme.CA(), ssl.create_default_context(ssl.Purpose.CLIENT_AUTH)
    authority.issue_cert("127.0.0.1").configure_cert(tls)
    authority.cert_pem.write_to_path(ca_file)
    return tls


def _without_framing(headers):
    return {name: value for name, value in headers.items() if name.lower() not in _FRAMING}
