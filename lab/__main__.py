"""The lab's commands. docs/lab.md describes them."""

import argparse
import signal
import sys
import time
from pathlib import Path
from subprocess import SubprocessError

from lab import sandbox, software
from lab.cluster import start_cluster
from lab.recorder import Recorder
from lab.scenario import Scenario, load_scenarios

_CASES = Path(__file__).parents[1] / "tests/cases/recorded"


def main() -> int:
    parser = argparse.ArgumentParser("python -m lab")
    commands = parser.add_subparsers(dest="command", required=True)
    commands.add_parser("install", help="install programs").add_argument("names", nargs="+", choices=software.PROGRAMS)
    commands.add_parser("shell", help="start the cluster, and a shell on its primary node")
    record = commands.add_parser("record", help="run scenarios, and write their cases")
    record.add_argument("patterns", nargs="*", help="names, with wildcards; by default, those that have no case")
    record.add_argument("--into", type=Path, default=_CASES, help="the folder for the cases")
    options = parser.parse_args()
    if options.command == "install":
        software.install(options.names)
        return 0
    scenarios = _choose_scenarios(options.patterns, options.into) if options.command == "record" else []
    if not sandbox.is_inside():  # Nothing can be downloaded inside.
        used = {name for scenario in scenarios for name in scenario.uses}
        software.install(["hadoop", "python", "spark4", *sorted(used & software.PROGRAMS.keys())])
        sandbox.enter([sys.executable, "-m", "lab", *sys.argv[1:]])
    return _record(scenarios, options.into) if options.command == "record" else _open_shell()


def _choose_scenarios(patterns: list[str], cases: Path) -> list[Scenario]:
    if not patterns:
        return [scenario for scenario in load_scenarios() if not (cases / scenario.name / "expected.json").exists()]
    for pattern in patterns:
        if not load_scenarios(pattern):
            sys.exit(f"No scenario is named {pattern}.")
    return [scenario for pattern in patterns for scenario in load_scenarios(pattern)]


def _record(scenarios: list[Scenario], cases: Path) -> int:
    status, recorder = 0, Recorder(start_cluster())
    for scenario in scenarios:
        started, result = time.monotonic(), "It is recorded."
        try:
            recorder.record(scenario, cases / scenario.name)
        except (ValueError, RuntimeError, OSError, SubprocessError) as error:
            status, result = 1, str(error)
        print(f"{scenario.name} ({time.monotonic() - started:.0f} s): {result}", flush=True)
    return status


def _open_shell() -> int:
    cluster = start_cluster()
    Recorder(cluster).prepare(Scenario.model_construct(name="shell"))
    print("The cluster runs until this shell ends.", flush=True)
    return cluster.primary.start(["bash", "--norc"], {"PS1": "lab$ "}, stdin=None).wait()


if __name__ == "__main__":
    signal.signal(signal.SIGINT, signal.SIG_DFL)
    sys.exit(main())
