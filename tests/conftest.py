import os
import uuid
from contextlib import ExitStack
from tempfile import mkdtemp

import pytest
import search_server
from helpers import always_in_files, configure
from hypothesis import HealthCheck, settings

from emrlens import Lens

_EMBEDDED = ("embedded", "in-files")

settings.register_profile(
    "seeded", derandomize=True, deadline=None, database=None, suppress_health_check=list(HealthCheck)
)
settings.load_profile("seeded")


def pytest_addoption(parser):
    parser.addoption("--no-skips", action="store_true", help="fail if any test is skipped")
    parser.addoption(
        "--search-server",
        choices=("opensearch", "elasticsearch"),
        default="opensearch",
        help="the server for the tests that need only some search cluster",
    )


def pytest_sessionfinish(session):
    reporter = session.config.pluginmanager.get_plugin("terminalreporter")
    if session.config.getoption("--no-skips") and reporter.stats.get("skipped"):
        reporter.write_line("\nTests were skipped, which --no-skips forbids.", red=True)
        session.exitstatus = pytest.ExitCode.TESTS_FAILED


@pytest.fixture(autouse=True)
def _own_home(tmp_path, monkeypatch):
    monkeypatch.setenv("EMRLENS_HOME", str(tmp_path / "home"))
    for name in ("NO_COLOR", "EMRLENS_STORE", "EMRLENS_CONFIG"):
        monkeypatch.delenv(name, raising=False)
    for name in [name for name in os.environ if name.startswith("AWS_")]:
        monkeypatch.delenv(name)
    monkeypatch.setenv("AWS_EC2_METADATA_DISABLED", "true")
    monkeypatch.setenv("AWS_CONFIG_FILE", str(tmp_path / "aws-config"))
    monkeypatch.setenv("AWS_SHARED_CREDENTIALS_FILE", str(tmp_path / "aws-credentials"))


@pytest.fixture(scope="session")
def _aws_server():
    from aws_server import Server

    with Server().running() as server:
        yield server


@pytest.fixture
def aws(_aws_server, _own_home, monkeypatch):
    for name, value in _aws_server.environment.items():
        monkeypatch.setenv(name, value)
    _aws_server.reset()
    return _aws_server


@pytest.fixture
def bucket(aws):
    aws.client("s3").create_bucket(Bucket=(name := f"logs-{uuid.uuid4().hex}"))
    return name


@pytest.fixture
def hook():
    from receivers import Hook

    with Hook() as receiver:
        yield receiver


@pytest.fixture
def mailbox():
    from receivers import Mailbox

    with Mailbox() as receiver:
        yield receiver


@pytest.fixture
def daemon(lens):
    from daemon_process import DaemonProcess

    with DaemonProcess(lens.home) as process:
        yield process


@pytest.fixture
def watch(lens, logs):
    from rule_bench import RuleBench

    with RuleBench(lens, logs) as bench:
        yield bench


@pytest.fixture
def lens(request, _own_home):
    if request.node.get_closest_marker("every_store"):
        request.getfixturevalue("_store")(Lens())
    return Lens()


@pytest.fixture
def logs(tmp_path):
    (folder := tmp_path / "logs").mkdir()
    return folder


@pytest.fixture(scope="session")
def java():
    if not search_server.find_java():
        pytest.skip(f"Java {search_server.OLDEST_JAVA} or later is not installed")


def _start(server):
    if not server.home.is_dir():
        pytest.skip(f"{server.name} is not installed; see .ci/install-components")
    return server.running()


@pytest.fixture(scope="session")
def opensearch(java):
    with _start(search_server.OpenSearch) as server:
        yield server


@pytest.fixture(scope="session")
def elasticsearch(java):
    with _start(search_server.Elasticsearch) as server:
        yield server


@pytest.fixture(scope="session")
def cluster_server(request):
    """The server that --search-server names, unless the test names one as this fixture's parameter."""
    return request.getfixturevalue(getattr(request, "param", request.config.getoption("--search-server")))


@pytest.fixture
def search_cluster(cluster_server):
    """The settings of an empty store there."""
    with cluster_server.empty_store() as store:
        yield store


@pytest.fixture
def _store(request):
    """Gives a function that turns a Lens's home to an empty store, of each kind that `every_store` names in turn."""
    server = None if request.param in _EMBEDDED else request.getfixturevalue(request.param)
    with ExitStack() as stack:
        if request.param == "in-files":
            stack.enter_context(always_in_files())

        def use_empty_store(lens):
            if server:
                configure(lens, store=stack.enter_context(server.empty_store()))

        yield use_empty_store


@pytest.fixture
def new_lens(_store, tmp_path):
    """Makes one more Lens with an empty store, for a test that is marked `every_store`."""

    def make_lens():
        _store(Lens(home := mkdtemp(dir=tmp_path)))
        return Lens(home)

    return make_lens


def pytest_generate_tests(metafunc):
    if mark := metafunc.definition.get_closest_marker("every_store"):
        server = metafunc.config.getoption("--search-server")
        stores = [server if name == "cluster" else name for name in mark.args or (*_EMBEDDED, "cluster")]
        if set(stores) - set(_EMBEDDED) and not {"lens", "new_lens"} & set(metafunc.fixturenames):
            raise pytest.UsageError(f"{metafunc.definition.nodeid} has no `lens`, so it would never use the cluster.")
        if "_store" not in metafunc.fixturenames:
            metafunc.fixturenames.append("_store")
        metafunc.parametrize("_store", stores, indirect=True)


@pytest.fixture
def site(lens):
    from web_server import serving

    with serving(os.environ) as client:
        yield client
