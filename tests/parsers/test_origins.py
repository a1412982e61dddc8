import pytest
from helpers import events_of, stored, write

from emrlens.events import Origin
from emrlens.parsers.clues import CLUES, STARTED
from emrlens.parsers.file_names import log_name
from emrlens.parsers.origins import place_of

J, S, I = "j-1AB2CD3EF4GH5", "s-2CD3EF4GH5IJ6", "i-0aa11bb22cc33dd44"  # noqa: E741
APP, CONTAINER = "application_1740801000000_0007", "container_e01_1740801000000_0007_01_000002"
ATTEMPT = "attempt_201503010400_0007_m_000002_0"


@pytest.mark.parametrize(
    ("path", "origin"),
    [
        (f"s3://b/emr/{J}/steps/{S}/stderr.gz", Origin(J, step=S, log="stderr")),
        (f"/x/{J} - second try/steps/{S}/syslog.2025-03-01-04.gz", Origin(J, step=S, log="syslog")),
        (f"/x/{J.lower()}/steps/{S.lower()}/STDERR.GZ", Origin(J, step=S, log="stderr")),
        (f"/x/{J}/steps/3/controller", Origin(J, step="3", log="controller")),
        (f"/x/{J}/node/{I}/applications/hadoop/steps/{S}/stdout.gz", Origin(J, I, S, log="stdout")),
        (f"/x/{J}/containers/{APP}/{CONTAINER}/syslog.shuffle.gz", Origin(J, application=APP, container=CONTAINER, log="syslog.shuffle")),
        (f"/x/{J}/task-attempts/job_201503010400_0007/{ATTEMPT}/stderr", Origin(J, application="job_201503010400_0007", attempt=ATTEMPT, log="stderr")),
        (f"/x/{J}/node/{I}/applications/hadoop-yarn/yarn-yarn-nodemanager-ip-10-0-0-1.log.2025-03-01-04.gz", Origin(J, I, log="yarn-yarn-nodemanager-ip-10-0-0-1.log", host="ip-10-0-0-1")),
        (f"/x/{J}/node/{I}/applications/hive/user/hadoop/hive.log.2025-03-01.gz", Origin(J, I, log="hive.log")),
        (f"/x/{J}/node/{I}/bootstrap-actions/1/stderr.gz", Origin(J, I, log="stderr")),
        (f"/x/{J}/node/{I}/provision-node/apps-phase/0/controller.gz", Origin(J, I, log="controller")),
        (f"/x/{J}/node/{I}/daemons/instance-state/instance-state.log-2025-03-01-04-15.gz", Origin(J, I, log="instance-state.log")),
        (f"/mnt/var/log/hadoop/steps/{S}/syslog", Origin(step=S, log="syslog")),
        (f"/mnt/var/log/hadoop-yarn/containers/{APP}/{CONTAINER}/stdout", Origin(application=APP, container=CONTAINER, log="stdout")),
        ("/x/applications/00fa/jobs/00fb/attempts/2/SPARK_EXECUTOR/4/archived/stderr_1.gz", Origin("00fa", None, "00fb", "00fa", "SPARK_EXECUTOR/4", "2", "stderr")),
        ("/x/vc1/jobs/0003a/containers/spark-0003a/spark-0003a-driver/stdout.gz", Origin("vc1", None, "0003a", "spark-0003a", "spark-0003a-driver", log="stdout")),
        (f"/home/me/{CONTAINER}.log", Origin(application=APP, container=CONTAINER, log=f"{CONTAINER}.log")),
        ("/home/me/project-j-x/syslog.txt", Origin(log="syslog")),
    ],
)  # fmt: skip
def test_origin_of_each_layout(path, origin):
    assert place_of(path).origin == origin


@pytest.mark.parametrize(
    ("one", "other", "same"),
    [
        (f"/x/{J}/steps/{S}/syslog.gz", f"/y/{J}/node/{I}/applications/hadoop/steps/{S}/syslog.2025-03-01-04", True),
        (f"/x/{J}/containers/{APP}/{CONTAINER}/stderr.gz", f"/var/log/{APP}/{CONTAINER}/stderr", True),
        (f"/x/{J}/steps/{S}/stderr", f"/x/{J}/steps/{S}/stdout", False),
        (f"/x/{J}/node/{I}/bootstrap-actions/1/stderr", f"/x/{J}/node/{I}/bootstrap-actions/2/stderr", False),
        ("/a/steps/1/syslog", "/b/steps/1/syslog", False),
    ],
)
def test_copies_and_rotations_share_a_stream(one, other, same):
    assert (place_of(one).stream == place_of(other).stream) == same


@pytest.mark.parametrize(
    ("name", "log"),
    [("app.log.3.gz", "app.log"), ("app-2025-03-01.log", "app.log"), ("syslog.2025-03-01-21.txt", "syslog"), ("10.0.0.1", "10.0.0.1"), (".gz", ".gz")],
)  # fmt: skip
def test_log_names(name, log):
    assert log_name(name) == log


@pytest.mark.parametrize("clue", [clue for clue in CLUES if clue.tells != STARTED], ids=lambda clue: clue.tells)
def test_a_loose_file_can_say_who_wrote_it(clue):
    [event] = events_of(clue.sample + "\n", "pasted.txt")
    assert event[clue.tells].split("_")[-1] in clue.sample


def test_a_container_joins_its_step_even_when_the_step_comes_later(lens, logs):
    [started] = [clue for clue in CLUES if clue.tells == STARTED]
    lens.ingest(write(logs / APP / CONTAINER / "stderr", "in the container\n"))
    assert stored(lens, "container:*")["step"].to_list() == [None]
    lens.ingest(write(logs / J / "steps" / S / "controller", started.sample + "\n"))
    assert stored(lens, f"container:* step:{S}").select("cluster", "step").rows() == [(J, S)]
