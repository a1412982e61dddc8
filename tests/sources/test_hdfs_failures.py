"""URLs, Hadoop's settings, and servers that fail. What needs real HDFS is in tests/lab."""

import json
import pickle
import re
import ssl
import subprocess
import sys
import threading
import uuid
from contextlib import ExitStack
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import parse_qsl, urlsplit

import pytest
import trustme
from helpers import free_port, run, texts, write

from emrlens.exceptions import EmrlensError, NotFoundError
from emrlens.settings import Source
from emrlens.sources.hdfs.cluster import locate

LISTING = {"FileStatuses": {"FileStatus": [{"pathSuffix": "a.log", "type": "FILE", "length": 8, "modificationTime": 1740801600000, "accessTime": 0}]}}  # fmt: skip
CONTENT = b"one\ntwo\n"


@pytest.fixture(autouse=True)
def configure_hadoop(tmp_path, monkeypatch):
    monkeypatch.setenv("HADOOP_CONF_DIR", str(tmp_path / "conf"))
    monkeypatch.setenv("HADOOP_USER_NAME", f"user-{uuid.uuid4().hex}")  # So no two tests share a client.

    def configure(settings):
        properties = "".join(f"<property><name>{name}</name><value>\n {value}\n</value></property>" for name, value in settings.items())  # fmt: skip
        write(tmp_path / "conf/core-site.xml", f"<configuration>{properties}</configuration>")

    return configure


@pytest.fixture
def serve():
    """Starts a server that answers each query with a status, a body and headers, and returns its address."""

    def start(answer, tls=None):
        class Handler(BaseHTTPRequestHandler):
            def do_GET(self):
                status, body, headers = answer(dict(parse_qsl(urlsplit(self.path).query)))
                body = body if isinstance(body, bytes) else json.dumps(body).encode()
                self.send_response(status)
                for name, value in ({"Content-Length": len(body)} | headers).items():
                    self.send_header(name, value)
                self.end_headers()
                self.wfile.write(body)

            def log_message(self, *_):
                pass

        server = servers.enter_context(ThreadingHTTPServer(("127.0.0.1", 0), Handler))
        if tls:
            server.socket = tls.wrap_socket(server.socket, server_side=True)
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        servers.callback(server.shutdown)
        return f"127.0.0.1:{server.server_port}"

    with ExitStack() as servers:
        yield start


def refusal(exception, message):
    return 403, {"RemoteException": {"exception": exception, "message": message}}, {}


def name_node(answer_open=lambda query: (200, CONTENT, {})):
    answers = {"LISTSTATUS": LISTING, "GET_BLOCK_LOCATIONS": {"LocatedBlocks": {"isUnderConstruction": False}}}
    return lambda query: answer_open(query) if query["op"] == "OPEN" else (200, answers[query["op"]], {})


@pytest.mark.parametrize(
    ("url", "path", "web"),
    [
        ("hdfs:///var//log/", "hdfs://primary:8020/var/log", ["http://primary:50070"]),
        ("HDFS://ha", "hdfs://ha/", ["http://one:9870", "http://two:9870"]),
        ("webhdfs://ha/a b%20", "webhdfs://ha/a b%20", ["http://one:9870", "http://two:9870"]),
        ("webhdfs://[::1]:14000/a/../b", "webhdfs://[::1]:14000/b", ["http://[::1]:14000"]),
        ("swebhdfs://primary/a", "swebhdfs://primary/a", ["https://primary:9871"]),
    ],
)
def test_where_a_url_leads(configure_hadoop, url, path, web):
    settings = {"host": "primary", "fs.defaultFS": "hdfs://${host}:8020", "dfs.namenode.http-address": "0.0.0.0:50070"}
    settings |= {"dfs.ha.namenodes.ha": "a, b", "dfs.namenode.http-address.ha.a": "one:9870", "dfs.namenode.http-address.ha.b": "two:9870"}  # fmt: skip
    configure_hadoop(settings)
    cluster, name = locate(url)
    assert (cluster.url_of(name), list(cluster.web_addresses)) == (path, web)
    assert pickle.loads(pickle.dumps(cluster)) is cluster
    assert re.match(Source(path=url).regex, f"{path.rstrip('/')}/app.log")
    assert not re.match(Source(path=url).regex, "hdfs://other:8020/elsewhere/app.log")


@pytest.mark.parametrize("url", ["webhdfs:///a", "hdfs://me@127.0.0.1/a", "webhdfs://127.0.0.1:port/a", "hdfs://127.0.0.1:99999/a", "hdfs://[/a", "hdfs://[1]/a"])  # fmt: skip
def test_a_malformed_url_is_refused(lens, url):
    with pytest.raises(NotFoundError, match="://HOST:PORT/PATH"):
        lens.ingest(url)


def test_a_url_without_a_host_needs_hadoops_settings(lens, tmp_path):
    with pytest.raises(NotFoundError, match=r"names no HDFS\. Set HADOOP_CONF_DIR"):
        lens.ingest("hdfs:///var/log")
    write(tmp_path / "conf/core-site.xml", "<configuration>")
    with pytest.raises(NotFoundError, match=r"core-site\.xml cannot be read"):
        lens.ingest("hdfs:///var/log")


@pytest.mark.parametrize("scheme", ["hdfs", "webhdfs", "swebhdfs"])
def test_a_name_node_that_is_down_is_named_and_other_sources_go_on(logs, scheme):
    url = f"{scheme}://127.0.0.1:{free_port()}/logs"
    result = run("ingest", url, write(logs / "a.log", "a\n"), timeout=30)
    assert result.returncode == 1
    assert re.search(r"NameNode at \S+ cannot be reached \(Connection refused", " ".join(result.stderr.split()))


@pytest.mark.parametrize(
    ("answer", "said"),
    [
        ((401, b"<html>", {}), "kinit"),
        ((404, b"<html>", {}), "does not serve WebHDFS"),
        ((200, b"<html>", {}), "is not WebHDFS's"),
        ((200, b"[1]", {}), "is not WebHDFS's"),
        ((200, json.dumps(LISTING).encode()[:50], {"Content-Length": 999}), "cut short"),
        (refusal("StandbyException", "Operation category READ is not supported in state standby"), "on standby"),
        (refusal("RetriableException", "NameNode still not started"), "not ready"),
    ],
)
def test_a_listing_that_fails_is_explained(lens, serve, answer, said):
    with pytest.raises(NotFoundError, match=said):
        lens.ingest(f"webhdfs://{serve(lambda query: answer)}/logs")


def test_the_standby_of_a_name_service_is_passed_over(lens, serve, configure_hadoop):
    asked = []
    standby = serve(lambda query: asked.append(query) or refusal("StandbyException", "standby"))
    configure_hadoop({"dfs.ha.namenodes.ha": "a,b", "dfs.namenode.http-address.ha.a": standby, "dfs.namenode.http-address.ha.b": serve(name_node())})  # fmt: skip
    assert (lens.ingest("webhdfs://ha/logs").events, len(asked)) == (2, 1)


def test_swebhdfs_checks_the_certificate(lens, serve, tmp_path, monkeypatch):
    authority, tls = trustme.CA(), ssl.create_default_context(ssl.Purpose.CLIENT_AUTH)
    authority.issue_cert("127.0.0.1").configure_cert(tls)
    url = f"swebhdfs://{serve(name_node(), tls)}/logs"
    with pytest.raises(NotFoundError, match="set REQUESTS_CA_BUNDLE"):
        lens.ingest(url)
    monkeypatch.setenv("REQUESTS_CA_BUNDLE", str(write(tmp_path / "ca.pem", authority.cert_pem.bytes())))
    assert lens.ingest(url).events == 2


def test_another_data_node_is_tried(lens, serve):
    good, dead = serve(name_node()), f"127.0.0.1:{free_port()}"

    def redirect(query):
        return 307, b"", {"Location": f"http://{good if query.get('excludedatanodes') else dead}/webhdfs/v1/x?op=OPEN"}

    assert lens.ingest(f"webhdfs://{serve(name_node(redirect))}/logs").problems == []
    assert texts(lens) == ["one", "two"]


@pytest.mark.parametrize(
    ("failure", "said"),
    [
        ((200, CONTENT[:5], {"Content-Length": len(CONTENT)}), "broke off"),
        (refusal("SafeModeException", "Zero blocklocations for /logs/a.log. Name node is in safe mode."), "safe mode"),
        (refusal("BlockMissingException", "Could not obtain block"), "Could not obtain block"),
    ],
)
def test_a_download_that_fails_is_named_and_tried_again_next_time(lens, serve, failure, said):
    answers = [failure]
    url = f"webhdfs://{serve(name_node(lambda query: answers[0]))}/logs"
    [problem] = lens.ingest(url).problems
    assert (problem.path, said in problem.reason, lens.count()) == (f"{url}/a.log", True, 0)
    answers[0] = (200, CONTENT, {})
    assert (lens.ingest(url).problems, texts(lens)) == ([], ["one", "two"])


def test_a_data_node_that_is_down_is_named(lens, serve):
    dead = f"http://127.0.0.1:{free_port()}"
    address = serve(name_node(lambda query: (307, b"", {"Location": f"{dead}/webhdfs/v1/logs/a.log?op=OPEN"})))
    [problem] = lens.ingest(f"webhdfs://{address}/logs").problems
    assert problem.reason == f"the DataNode at {dead} cannot be reached (Connection refused)"


def test_a_name_node_that_stops_serving_ends_the_ingest_with_one_message(lens, serve):
    with pytest.raises(EmrlensError, match="on standby"):
        lens.ingest(f"webhdfs://{serve(name_node(lambda query: refusal('StandbyException', 'standby')))}/logs")


def test_other_sources_do_not_load_the_clients(logs):
    script = "import sys, emrlens; emrlens.Lens().ingest(sys.argv[1]); print({'hdfs_native', 'lzallright', 'requests', 'pydantic'} & set(sys.modules))"
    loaded = subprocess.run([sys.executable, "-c", script, write(logs / "a.log", "a\n")], capture_output=True, text=True)  # fmt: skip
    assert loaded.stdout == "set()\n", loaded.stderr
