import csv
import io
import json
import os
import re
import shlex
import subprocess

import pytest
from helpers import EMRLENS, numbered, run, write

from emrlens.events import FIELDS

LOG = """\
25/03/01 04:00:01 INFO Job: started
25/03/01 04:00:02 ERROR Job: =SUM(A1) \x1b]0;title\x07 [bold]failed
java.io.IOException: no space
\tat a.B.c(B.java:1)
25/03/01 04:00:03 ERROR Backend: RECEIVED SIGNAL TERM
"""


@pytest.fixture
def emrlens(lens, logs):
    lens.ingest(write(logs / "j-1AB/steps/s-2CD/stderr", LOG))
    return lambda *arguments: run(*arguments, cwd=logs)


def test_ingest_sums_up_and_names_what_it_could_not_read(logs):
    write(logs / "stderr", LOG)
    result = run("ingest", logs)
    assert result.returncode == 0
    assert re.fullmatch(r"Read 1 file in [\d.]+ s: 3 new events, 1 error in 1 group\. 1 harmless error not counted\.\n", result.stdout)  # fmt: skip
    write(logs / "core", b"\x7fELF")
    result = run("ingest", "--json", logs)
    assert (result.returncode, "core: not text" in result.stderr, json.loads(result.stdout)["unchanged"]) == (
        1,
        True,
        1,
    )


def test_search_in_a_pipe_is_plain_with_whole_traces_and_no_control_codes(emrlens):
    assert emrlens("search", "no space", "-C", "1").stdout == (
        "j-1AB/steps/s-2CD/stderr-1-25/03/01 04:00:01 INFO Job: started\n"
        "j-1AB/steps/s-2CD/stderr:2:25/03/01 04:00:02 ERROR Job: =SUM(A1) \\x1b]0;title\\x07 [bold]failed\n"
        "java.io.IOException: no space\n\tat a.B.c(B.java:1)\n"
        "j-1AB/steps/s-2CD/stderr-5-25/03/01 04:00:03 ERROR Backend: RECEIVED SIGNAL TERM\n"
    )


@pytest.mark.parametrize("query", ["SPACE", "level:ERROR", "/sp.ce/ OR x"])
def test_colour_marks_matches_and_lets_no_control_code_through(emrlens, query):
    shown = emrlens("search", query, "--color").stdout
    assert ("\x1b[7mspace" in shown) == (query != "level:ERROR")
    assert "\x1b" not in re.sub(r"\x1b\[[0-9;]*m", "", shown)


def test_json_has_every_field(emrlens):
    [event] = map(json.loads, emrlens("search", "IOException", "--json").stdout.splitlines())
    assert tuple(event) == FIELDS
    assert (event["time"], event["step"], event["fields"]) == ("2025-03-01T04:00:02.000Z", "s-2CD", {})
    assert event["text"] == "\n".join(LOG.split("\n")[1:4])


def test_csv_holds_no_formula(emrlens):
    [event] = csv.DictReader(io.StringIO(emrlens("search", "IOException", "--csv").stdout))
    assert event["message"].startswith("'=SUM(A1)")


def test_count_is_one_number_and_a_limit_is_remarked_on(emrlens):
    assert emrlens("search", "level:ERROR", "--count", "--limit", "1").stdout == "2\n"
    assert ["Only the newest" in emrlens("search", "--limit", limit).stderr for limit in "23"] == [True, False]


def test_errors_shows_groups_and_says_how_much_noise_it_left_out(emrlens):
    shown = emrlens("errors").stdout
    for part in ("1 error in 1 group", "java.io.IOException: no space", "step s-2CD", "stderr:2", "Left out 1 error"):
        assert part in shown
    assert "\x1b" not in shown
    assert json.loads(emrlens("errors", "--by", "step", "--noise", "--json").stdout)["count"] == 2
    assert next(csv.DictReader(io.StringIO(emrlens("errors", "--csv").stdout)))["steps"] == "s-2CD"


def test_status(emrlens):
    assert "1 cluster, 1 step" in emrlens("status").stdout
    assert json.loads(emrlens("status", "--json").stdout)["events"] == 3


@pytest.mark.parametrize(
    ("arguments", "message"),
    [(["search", "(a"], "^"), (["search", "--since", "soon"], "not a time"), (["search", "--json", "--csv"], "together"), (["errors", "--by", "stpe"], "step?"), (["ingest", "nowhere"], "no such file")],
)  # fmt: skip
def test_a_command_that_cannot_run_exits_2(arguments, message):
    result = run(*arguments)
    assert (result.returncode, result.stdout, message in result.stderr) == (2, "", True)


@pytest.mark.parametrize("command", ["search", "errors", "status"])
def test_an_empty_store_says_how_to_begin(command):
    result = run(command)
    assert (result.returncode, "emrlens ingest" in result.stdout + result.stderr) == (0, True)


@pytest.mark.parametrize("style", [[], ["--json"]])
def test_a_closed_pipe_ends_quietly(lens, logs, style):
    lens.ingest(write(logs / "app.log", numbered(20_000)))
    with subprocess.Popen(
        [*EMRLENS, "search", "-n", "0", *style], stdout=subprocess.PIPE, stderr=subprocess.PIPE
    ) as search:
        search.stdout.readline()
        search.stdout.close()
        assert (search.stderr.read(), search.wait()) == (b"", 0)


def test_shell_completion():
    asked = {"_EMRLENS_COMPLETE": "complete_bash", "COMP_WORDS": "emrlens se", "COMP_CWORD": "1"}
    assert "search" in run(env=os.environ | asked).stdout.split()


def test_the_commands_that_the_demo_suggests_work(tmp_path):
    suggested = [
        shlex.split(line)[1:] for line in run("demo", cwd=tmp_path).stdout.splitlines() if line.startswith("  emrlens")
    ]
    results = [run(*command, cwd=tmp_path) for command in suggested]
    assert {(result.returncode, bool(result.stdout)) for result in results} == {(0, True)}
