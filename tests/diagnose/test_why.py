import json

import pytest
from helpers import run, write

import emrlens
from emrlens.demo import write_demo
from emrlens.diagnose import why
from emrlens.diagnose.catalogue import Catalogue, built_in, facts_in, filled
from emrlens.diagnose.steps import name_of

APPLICATION = "application_1740801000000_0007"
DRIVER = f"containers/{APPLICATION}/container_1740801000000_0007_01_000001"
TRACEBACK = (
    'Traceback (most recent call last):\n  File "orders.py", line 9, in <module>\n    main()\nshop.Refused: no stock\n'
)


def step(name="s-1", end="WARN Step failed with exitCode 1"):
    return {
        f"j-1/steps/{name}/controller": f"2025-03-01T04:00:00.000Z INFO Ensure step 1\nINFO startExec 'hadoop jar command-runner.jar spark-submit s3://b/orders.py'\n2025-03-01T04:05:00.000Z {end}\n",
        f"j-1/steps/{name}/stderr": f"25/03/01 04:00:01 INFO YarnClientImpl: Submitted application {APPLICATION}\n25/03/01 04:04:59 INFO Client: \n\t final status: FAILED\n" * ("failed" in end),
    }  # fmt: skip


def saved(folder, files):
    for name, content in files.items():
        write(folder / name, content)
    return folder


@pytest.mark.parametrize("cause", built_in(), ids=lambda cause: cause.name)
def test_each_known_cause_explains_its_sample(cause):
    [match] = Catalogue().match([cause.sample])
    assert match.cause is cause
    assert "{" not in filled(cause.meaning + cause.fix, facts_in(cause, [cause.sample]))


@pytest.mark.parametrize(
    ("command", "name"),
    [
        ("spark-submit --conf a=b.py --py-files x.py --class shop.Main s3://b/shop-1.4.jar 2025-03-01", "shop-*.jar shop.Main"),
        ("hive-script --run-hive-script --args -f s3://b/daily_20250301.hql -d A=1", "daily_*.hql"),
        ("hadoop-streaming -mapper python3 map.py -reducer aggregate", "streaming map.py aggregate"),
        ("shop.jar shop.Count s3://b/in", "shop.jar shop.Count"),
    ],
)  # fmt: skip
def test_a_step_is_known_by_what_it_runs(command, name):
    assert name_of(command) == name


def test_an_unknown_exception_is_found_from_the_steps_own_folder(logs, lens):
    saved(logs, step() | {f"j-1/{DRIVER}/stdout": TRACEBACK})
    [failed] = emrlens.why(logs / "j-1/steps/s-1").runs
    cause = failed.cause
    assert (failed.name, cause.category, cause.confidence, cause.text, cause.line) == ("orders.py", "user-code", "high", "shop.Refused: no stock", 4)  # fmt: skip
    assert cause.frame == "orders.py, line 9, in <module>: main()"
    assert not lens.home.exists()


def test_a_missing_log_is_named_and_waited_for(logs, monkeypatch):
    cause = emrlens.why(saved(logs, step())).runs[0].cause
    assert (cause.confidence, APPLICATION in cause.missing) == ("low", True)
    monkeypatch.setattr(why.time, "sleep", lambda _: write(logs / f"j-1/{DRIVER}/stdout", TRACEBACK))
    assert emrlens.why(logs, wait="1m").runs[0].cause.confidence == "high"


def test_on_s3_only_controllers_and_the_failed_steps_logs_are_fetched(aws, bucket):
    files = step() | {f"j-1/{DRIVER}/stdout": TRACEBACK}
    for number in range(2, 9):
        files |= step(f"s-{number}", "INFO Step succeeded")
        files |= {
            f"j-1/containers/application_1_{number}/container_1_{number}_01_{n:06}/stderr": "x" for n in range(1, 40)
        }
    aws.put(bucket, files)
    assert [it.cause.text for it in emrlens.why(f"s3://{bucket}").failed] == ["shop.Refused: no stock"]
    assert len(aws.fetched) == 10 < len(files) * 0.05


def test_the_command(logs):
    write_demo(logs)
    result = run("why", logs, "--check")
    assert (result.returncode, "OutOfMemoryError" in result.stdout, "Try" in result.stdout) == (3, True, True)
    run("ingest", logs)
    assert json.loads(run("why", "--json").stdout) == json.loads(run("why", logs, "--json").stdout)
    assert "user-code" in run("why", "-", input=TRACEBACK).stdout
    assert "No step" in run("why", "-", input="all is well\n").stdout
    assert (run("why", "s-NONE").returncode, run("why", logs / "typo").returncode) == (2, 2)
