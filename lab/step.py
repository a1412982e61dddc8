"""Runs a command on the primary node as EMR runs a step. The `controller` file is an imitation of EMR's."""

import re
import shlex
import time
from collections.abc import Mapping
from datetime import UTC, datetime

from lab.node import Node

STEP_LOGS = "/mnt/var/log/hadoop/steps"
_COMMAND_RUNNER = "/var/lib/aws/emr/step-runner/hadoop-jars/command-runner.jar"


class Step:
    """Creating one starts it. `finish` records its end."""

    def __init__(self, node: Node, step_id: str, command: str, environment: Mapping[str, str] | None = None) -> None:
        arguments, logs = shlex.split(command), f"{STEP_LOGS}/{step_id}"
        self.id, self.folder = step_id, node.locate(logs)
        self.folder.mkdir(parents=True)
        self._has_own_jar = arguments[:2] == ["hadoop", "jar"]
        shown = " ".join(arguments if self._has_own_jar else ["hadoop", "jar", _COMMAND_RUNNER, *arguments])
        self._shortened = shown[:51] + "..."
        logging = {"HADOOP_ROOT_LOGGER": "INFO,DRFA", "HADOOP_LOGFILE": "syslog", "HADOOP_LOG_DIR": logs}
        self._log(
            f"{_now()} INFO Ensure step 1 jar file {arguments[2] if self._has_own_jar else 'command-runner.jar'}",
            f"{_now()} INFO StepRunner: Created Runner for step 1",
            f"INFO startExec '{shown}'",
            "INFO Environment:",
            *(f"  {name}={value}" for name, value in logging.items()),
            f"INFO redirectOutput to {logs}/stdout",
            f"INFO redirectError to {logs}/stderr",
            "INFO Working dir /mnt/home/hadoop",
        )
        self._started = time.monotonic()
        with (self.folder / "stdout").open("ab") as stdout, (self.folder / "stderr").open("ab") as stderr:
            self.process = node.start(arguments, {**logging, **(environment or {})}, stdout=stdout, stderr=stderr)
        self._log(
            f"INFO ProcessRunner started child process {self.process.pid}",
            f"{_now()} INFO HadoopJarStepRunner.Runner: startRun() called for {step_id} Child Pid: {self.process.pid}",
            f"INFO Synchronously wait child process to complete : {self._shortened}",
        )

    def finish(self, timeout: float = 600) -> int:
        """Waits for the command to end, and returns its exit code as a shell would report it."""
        status = self.process.wait(timeout)
        code, seconds = status if status >= 0 else 128 - status, round(time.monotonic() - self._started)
        if not self._has_own_jar:
            with (self.folder / "stderr").open("a") as stderr:
                stderr.write(f"Command exiting with ret '{code}'\n")
        syslog = self.folder / "syslog"
        jobs = re.findall(r"Running job: (job_\d+_\d+)", syslog.read_text()) if syslog.exists() else []
        verdict = "WARN Step failed" if code else "INFO Step succeeded"
        self._log(
            f"INFO waitProcessCompletion ended with exit code {code} : {self._shortened}",
            f"INFO total process run time: {seconds} seconds",
            f"{_now()} INFO Step created jobs: {','.join(jobs)}",
            f"{_now()} {verdict} with exitCode {code} and took {seconds} seconds",
        )
        return code

    def _log(self, *lines: str) -> None:
        with (self.folder / "controller").open("a") as controller:
            controller.write("\n".join(lines) + "\n")


def _now() -> str:
    return datetime.now(UTC).isoformat(timespec="milliseconds").replace("+00:00", "Z")
