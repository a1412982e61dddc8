"""Runs a scenario, checks that it went as its truth says, and writes its case."""

import json
import re
import shutil
import time
import uuid
from pathlib import Path

from lab.aws import BUCKET, AwsServer
from lab.cluster import Cluster
from lab.faults import FAULTS, Target
from lab.log_pusher import LogPusher, write_logs
from lab.node import ENVIRONMENT, kill_with_children
from lab.scenario import Scenario
from lab.services import SERVICES, Services
from lab.software import PROGRAMS
from lab.step import STEP_LOGS, Step

_LONGEST_STEP_SECONDS = 420
_WRONG_DATA = 3


class Recorder:
    def __init__(self, cluster: Cluster) -> None:
        self._cluster, self.aws, self._services = cluster, AwsServer(), Services(cluster.primary)

    def record(self, scenario: Scenario, case: Path) -> None:
        """The logs are written even if the run disagrees with the truth, but expected.json is not."""
        shutil.rmtree(case, ignore_errors=True)
        self.prepare(scenario)
        exit_code, logs = self.run(scenario)
        write_logs(logs, case / "logs" / scenario.cluster_id)
        _check_truth(scenario, exit_code, logs)
        expected = scenario.truth.model_dump(exclude_none=True) | {"about": scenario.about}
        if scenario.truth.outcome == "failed":
            expected |= {"subject": scenario.step_id, "category": scenario.truth.category}
        if scenario.truth.retry in ("yes", "check-first"):
            expected["rerun"] = self._prove_retry(scenario)
        expected |= {"form": "recorded", "labelled_by": "model"}
        (case / "expected.json").write_text(json.dumps(expected, indent=1) + "\n")

    def prepare(self, scenario: Scenario) -> None:
        """Clears what the last scenario left, and puts this one's files and data in place."""
        cluster, home = self._cluster, self._cluster.primary.locate(ENVIRONMENT["HOME"])
        cluster.ask_hdfs("DELETE", "/data", "DELETE", recursive="true")
        cluster.ask_hdfs("PUT", "/var/log/spark/apps", "MKDIRS")
        self.aws.reset()
        shutil.rmtree(home)
        shutil.rmtree(cluster.primary.locate(f"{STEP_LOGS}/{scenario.step_id}"), ignore_errors=True)
        shutil.copytree(Path(__file__).with_name("jobs"), home)
        for name, text in scenario.files.items():
            (home / name).parent.mkdir(parents=True, exist_ok=True)
            (home / name).write_text(text)
            (home / name).chmod(0o755)
        for path, command in scenario.inputs.items():
            content = cluster.primary.run(command)
            if path.startswith("s3://"):
                self.aws.s3.put_object(Bucket=BUCKET, Key=path.removeprefix(f"s3://{BUCKET}/"), Body=content)
            else:
                cluster.ask_hdfs("PUT", path, "CREATE", content, replication=len(cluster.core_nodes))
        for service in SERVICES.keys() & scenario.uses:
            self._services.start(service)
        if scenario.before:
            cluster.primary.run(scenario.before, _choose_environment(scenario))

    def run(self, scenario: Scenario) -> tuple[int | None, dict[str, bytes]]:
        """Returns the step's exit code, or None if it was still running, and the logs. The faults are over by then."""
        target = Target(
            self._cluster, self.aws, self._services, LogPusher(self._cluster), _choose_environment(scenario)
        )
        with target.undo:
            for fault in scenario.faults:
                if fault.when is None:
                    FAULTS[fault.kind](target, **fault.arguments)
            step = Step(self._cluster.primary, scenario.step_id, scenario.step, target.environment)
            target.steps.append(step)
            target.undo.callback(self._cluster.kill_applications)
            target.undo.callback(kill_with_children, step.process)
            exit_code = self._watch(scenario, step, target)
            for _ in range(12):  # Containers and YARN go on logging for a moment after the step's end.
                target.pusher.keep_container_logs()
                time.sleep(0.25)
            return exit_code, target.pusher.read_all_logs(step)

    def _watch(self, scenario: Scenario, step: Step, target: Target) -> int | None:
        """Brings on each waiting fault in turn, when the logs show that its moment has come."""
        waiting = [(re.compile(fault.when.encode()), fault) for fault in scenario.faults if fault.when]
        deadline = time.monotonic() + (scenario.stop_after or _LONGEST_STEP_SECONDS)
        while step.process.poll() is None:
            if time.monotonic() > deadline:
                return None
            target.pusher.keep_container_logs()
            if waiting and any(map(waiting[0][0].search, target.pusher.read_job_logs(step).values())):
                _, fault = waiting.pop(0)
                FAULTS[fault.kind](target, **fault.arguments)
            else:
                time.sleep(0.25)
        return step.finish()

    def _prove_retry(self, scenario: Scenario) -> str:
        """Runs the same step again with the faults gone, and returns what came of it."""
        primary, environment = self._cluster.primary, _choose_environment(scenario)
        rerun = Step(primary, f"s-{uuid.uuid4().hex[:13].upper()}", scenario.step, environment)
        if rerun.finish(_LONGEST_STEP_SECONDS):
            raise ValueError(f"The rerun failed:\n{(rerun.folder / 'stderr').read_text()[-3000:]}")
        status = primary.start(["bash", "-ec", scenario.check or "true"], environment).wait()
        if status != (0 if scenario.truth.retry == "yes" else _WRONG_DATA):
            raise ValueError(f"`retry` is {scenario.truth.retry}, but the check after the rerun exited with {status}.")
        return "It passed, and left the data wrong." if status else "It passed."


def _choose_environment(scenario: Scenario) -> dict[str, str]:
    jars = [f"/mnt/lib/{name}/*" for name in scenario.uses if "jars" in PROGRAMS.get(name, ())]
    return {"SPARK_HOME": f"/mnt/lib/spark{3 if 'spark3' in scenario.uses else 4}", "EXTRA_JARS": ":".join(jars)}


def _check_truth(scenario: Scenario, exit_code: int | None, logs: dict[str, bytes]) -> None:
    truth, text = scenario.truth, b"\n".join(logs.values()).decode(errors="replace")
    outcome = "unfinished" if exit_code is None else "failed" if exit_code else "succeeded"
    if outcome != truth.outcome:
        raise ValueError(f"The step's outcome is {outcome}, and should be {truth.outcome}.")
    if truth.cause_contains and not any(part in text for part in truth.cause_contains):
        raise ValueError(f"No log holds any of {truth.cause_contains}.")
    if scenario.shows and not re.search(scenario.shows, text):
        raise ValueError(f"No log matches {scenario.shows!r}.")
