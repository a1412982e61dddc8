"""The daemon on the nodes' own log folders, while jobs fail and YARN aggregates and deletes their logs."""

import shutil
from collections import Counter

from helpers import eventually, non_blank_lines, run, texts

from emrlens import Lens
from lab.scenario import load_scenarios
from lab.step import STEP_LOGS

AGGREGATED = "/var/log/hadoop-yarn/apps"
SCENARIOS = [load_scenarios(name)[0] for name in ("spark-driver-key-error", "streaming-mapper-bug")]


def count_lines(lens, query):
    return Counter(non_blank_lines("\n".join(texts(lens, query))))


def test_each_failure_is_sent_once_and_each_line_is_stored_once(cluster, recorder, lens, daemon, hook, monkeypatch):
    monkeypatch.setenv("HADOOP_USER_NAME", "hadoop")
    cluster.ask_hdfs("DELETE", f"{AGGREGATED}/hadoop", "DELETE", recursive="true")
    shutil.rmtree(cluster.primary.locate(STEP_LOGS), ignore_errors=True)
    folders = [node.folder / "var/log" for node in cluster.nodes.values()]
    sources = [*folders, aggregated := f"webhdfs://127.0.0.1:9870{AGGREGATED}"]
    daemon.start(sources=sources, notify={"hook": {"webhook": hook.url}})
    for scenario in SCENARIOS:
        recorder.prepare(scenario)
        recorder.run(scenario)
    eventually(lambda: not any(list(folder.glob("hadoop-yarn/containers/*")) for folder in folders), 90)
    eventually(lambda: len(hook.notices) >= len(SCENARIOS))
    daemon.stop()
    assert run("daemon", "--once").returncode == 0  # This sends whatever was still held.

    assert [(notice["rule"], notice["state"], notice["labels"]["step"], notice["text"]) for notice in hook.notices] == [
        ("failed-run", "firing", scenario.step_id, *scenario.truth.cause_contains) for scenario in SCENARIOS
    ]
    finished = Lens(lens.home / "finished")
    assert finished.ingest(aggregated).problems == []
    applications = set(finished.search("*", limit=0)["application"])
    assert len(applications) == len(SCENARIOS)
    for application in applications:
        of_containers = f"application:{application} container:*"
        assert count_lines(lens, of_containers) == count_lines(finished, of_containers)
    for scenario in SCENARIOS:
        for log in cluster.primary.locate(f"{STEP_LOGS}/{scenario.step_id}").iterdir():
            assert count_lines(lens, f'path:"{log}"') == Counter(non_blank_lines(log.read_text()))
