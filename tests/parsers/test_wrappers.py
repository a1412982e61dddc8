import json
import re
from pathlib import Path
from tempfile import TemporaryDirectory
from unittest.mock import patch

import polars as pl
import pytest
from helpers import at, configure, events_of, found_in_store, ingested, non_blank_lines, stored, write
from hypothesis import given, settings
from hypothesis import strategies as st
from wrapped_logs import DERIVED, SPARK_LOG, cri, docker, in_parts, wrapped, wrapped_line

from emrlens import Lens
from emrlens.index import mapper
from emrlens.parsers.wrappers.known import MOST_LAYERS, WRAPPERS
from emrlens.parsers.wrappers.payloads import find_payloads
from emrlens.shapes import ShapedTexts
from emrlens.sources import cursor

NAMED = {wrapper.name: wrapper for wrapper in WRAPPERS}
NESTED = [
    ("docker", "airflow-spark-submit"),
    ("cri", "airflow-3-spark-submit"),
    ("cloudwatch-export", "fluent-bit", "livy"),
    ("airflow-1-subtask", "airflow-process", "airflow-spark-submit"),
    ("kubectl-prefix", "kubectl-timestamps"),
    ("vector-and-cloudwatch", "docker", "compose", "airflow-pod", "livy"),
]
ERROR = "25/03/01 04:00:04 ERROR Executor: failed\n"
TRACE = ["java.io.IOException: no\n", "\tat a.B.c(B.java:1)\n", "\tat a.B.d(B.java:2)\n"]
each_wrapper = pytest.mark.parametrize("names", [(name,) for name in NAMED] + NESTED, ids="+".join)
each_runtime = pytest.mark.parametrize("runtime", [docker, cri])


def values(events, *fields):
    return [tuple(event[field] for field in fields) for event in events]


def assert_as_bare(events, bare):
    """A record that states no time or level has its wrapper's."""
    assert len(events) == len(bare)
    for event, expected in zip(events, bare, strict=True):
        stated = [field for field in DERIVED if field not in ("time", "level") or not expected["time_inferred"]]
        assert values([event], *stated) == values([expected], *stated)


@pytest.fixture(scope="module")
def bare():
    return events_of(SPARK_LOG)


@pytest.mark.parametrize("wrapper", WRAPPERS, ids=NAMED)
def test_each_sample_is_of_its_own_wrapper(wrapper):
    shapes = ShapedTexts.of(pl.Series([wrapped_line(wrapper, ERROR.strip())])).shapes
    assert WRAPPERS[find_payloads(shapes)["wrapper"].item()] is wrapper


@each_wrapper
def test_a_wrapped_log_gives_the_events_of_the_bare_one(names, bare):
    text = wrapped(SPARK_LOG, *map(NAMED.get, names))
    events = events_of(text)
    assert_as_bare(events, bare)
    assert values(events, "line") == values(bare, "line")
    assert "".join(event["text"] + "\n" for event in events) == text
    if not names[0].startswith(("compose", "kubectl-prefix")):
        assert (events[-2]["time"].replace(microsecond=0), events[-2]["time_inferred"]) == (
            at("2025-03-01T04:00:07"),
            False,
        )


def test_wrappers_deeper_than_the_limit_stay_on():
    [event] = events_of(wrapped(ERROR, *[NAMED["kubectl-prefix"]] * (MOST_LAYERS + 1)))
    assert event["message"] == wrapped_line(NAMED["kubectl-prefix"], ERROR.strip())


def test_crlf_and_a_byte_order_mark_change_nothing(bare):
    text = wrapped(SPARK_LOG.replace("\n", "\r\n"), NAMED["cri"], NAMED["docker"])
    assert_as_bare(events_of("\ufeff" + text.replace("\n", "\r\n")), bare)


@each_runtime
@pytest.mark.parametrize("size", [1, 7, 40])
def test_split_lines_are_joined(runtime, size, bare):
    text = in_parts(SPARK_LOG, runtime, size)
    events = events_of(text)
    assert_as_bare(events, bare)
    assert "".join(event["text"] + "\n" for event in events) == text


def test_docker_lines_with_headers_are_not_joined_for_lack_of_a_newline():
    assert values(events_of(docker(ERROR.strip()) * 2), "message") == [("failed",)] * 2


@each_runtime
def test_a_trace_is_whole_though_another_stream_interrupts_it(runtime):
    lines = [runtime(ERROR), runtime("rows: 3\n", "stdout"), *map(runtime, TRACE[:2])]
    lines += [runtime("rows: 4\n", "stdout"), runtime(TRACE[2]), runtime("done\n", "stdout")]
    [expected] = events_of(ERROR + "".join(TRACE))
    trace, done = events_of("".join(lines))
    assert trace["fingerprint"] == expected["fingerprint"]
    assert trace["message"] == expected["message"] + "\nrows: 3\nrows: 4"
    assert (done["message"], done["line"]) == ("done", 7)


@each_runtime
def test_another_streams_error_or_printed_line_is_an_event_of_its_own(runtime):
    text = runtime(ERROR) + runtime("printed\n", "stdout") + runtime(ERROR, "stdout") + runtime(ERROR)
    assert values(events_of(text), "level") == [("ERROR",), (None,), ("ERROR",), ("ERROR",)]


def test_empty_payloads_stay_in_the_text():
    text = docker("\n") + docker(ERROR) + docker("\n") + docker("\n")
    events = events_of(text)
    assert values(events, "line", "message") == [(1, ""), (2, "failed")]
    assert "".join(event["text"] + "\n" for event in events) == text


def test_a_long_run_of_empty_payloads_is_cut_into_events():
    assert values(events_of(docker(ERROR) + docker("\n") * 250), "line") == [(1,), (101,), (201,)]


def test_a_wrapped_record_of_history_has_its_own_fields():
    record = '{"Event":"SparkListenerApplicationEnd","Timestamp":1740801601120}\n'
    assert values(events_of(docker(record)), "fields", "time") == values(events_of(record), "fields", "time")


def test_a_payload_can_hold_a_whole_trace():
    [expected] = events_of(ERROR + "".join(TRACE))
    message = ERROR + "".join(TRACE)
    for text in (json.dumps({"timestamp": 1740801604000, "message": message}), f'1740801604000,"{message}"'):
        assert_as_bare(events_of(text + "\n"), [expected])


def test_a_cell_of_several_lines_is_not_of_the_stream_that_last_split_a_line():
    text = cri("Key") + cri("Error: 1\n") + f'1740801607120,"{TRACE[1]}{TRACE[2]}"\n'
    assert values(events_of(text), "line") == [(1,), (3,)]


def test_a_wrappers_own_lines_keep_their_headers():
    text = (
        "[2025-03-01T04:00:07.120+0000] {spark_submit.py:401} INFO - Spark-Submit cmd: spark-submit job.py\n"
        + wrapped(ERROR, NAMED["airflow-spark-submit"])
        + "[2025-03-01T04:00:08.120+0000] {taskinstance.py:1935} ERROR - Task failed with exception\n"
        'Traceback (most recent call last):\n  File "a.py", line 1, in run\nKeyError: 1\n'
        + wrapped(ERROR.replace("ERROR", "INFO"), NAMED["rfc-3164"])
        + "Mar  1 04:00:09 edge-2 spark[811]: started\nMar  1 04:00:09 edge-2 kernel:   indented\n"
    )
    assert values(events_of(text), "level", "logger", "exception", "host") == [
        ("INFO", "spark_submit.py:401", None, None),
        ("ERROR", "Executor", None, None),
        ("ERROR", "taskinstance.py:1935", "KeyError", None),
        ("INFO", "Executor", None, "edge-2"),
        (None, "spark", None, "edge-2"),
        (None, "kernel", None, "edge-2"),
    ]


@pytest.mark.parametrize(
    ("line", "logger", "message"),
    [
        ("2025-03-01T04:00:07.123456789Z WARN [main] a.B: slow", "a.B", "slow"),
        ('{"level":"WARN","logger":"a.B","message":"java.io.IOException: no"}', "a.B", "java.io.IOException: no"),
        ('{"level":"WARN","msg":"slow","log":"audit"}', None, "slow"),
        ("node-1 | 4 cores | busy", None, "node-1 | 4 cores | busy"),
        ("name | value", None, "name | value"),
        (r'{"log":"bad \q escape"}', None, r'{"log":"bad \q escape"}'),
    ],
)
def test_lines_that_only_look_wrapped(line, logger, message):
    assert values(events_of(docker(ERROR) + line + "\n"), "logger", "message")[1:] == [(logger, message)]


def test_a_users_layout_comes_before_the_wrappers(tmp_path):
    lens = Lens(tmp_path / "home")
    configure(lens, layouts=[r"(?P<logger>[a-z]+-\d) \| (?P<level>[A-Z]+) "])
    lens = ingested(lens.home, write(tmp_path / "app.log", "web-1 | WARN slow\n" + docker(ERROR)))
    assert stored(lens).select("logger", "level").row(0) == ("web-1", "WARN")


def test_the_journal_gives_what_its_message_lacks():
    entry = {"__REALTIME_TIMESTAMP": "1740801607120000", "PRIORITY": "3", "_HOSTNAME": "edge-2", "MESSAGE": "disk lost"}
    [event] = events_of(json.dumps(entry) + "\n")
    assert values([event], "time", "level", "host", "message") == [
        (at("2025-03-01T04:00:07.12"), "ERROR", "edge-2", "disk lost")
    ]
    assert event["fingerprint"]
    assert json.loads(event["fields"]) == entry


def test_the_keys_of_every_json_layer_are_fields():
    [event] = events_of(wrapped('{"level":"WARN","msg":"slow","tenant":"acme"}', NAMED["docker"], NAMED["fluent-bit"]))
    fields = json.loads(event["fields"])
    assert (fields["tenant"], fields["kubernetes"], fields["time"][:4]) == (
        "acme",
        {"pod_name": "orders-driver"},
        "2025",
    )


@pytest.mark.parametrize("name", ["docker", "rfc-3164"])
def test_a_wrapped_request_is_a_request(name):
    line = '203.0.113.9 - - [01/Mar/2025:04:00:00 +0000] "GET /a.png HTTP/1.1" 200 512 "-" "curl"'
    [event] = events_of(wrapped(line, NAMED[name]))
    assert (json.loads(event["fields"])["bytes"], event["time"]) == (512, at("2025-03-01T04:00"))


@pytest.mark.parametrize(
    ("stamp", "zone", "expected"),
    [
        ("2025-03-01 09:30:06", "UTC", "2025-03-01T04:00:06"),
        ("2025-02-28 20:00:07", "UTC", "2025-03-01T04:00:07"),
        ("2025-03-01 04:00:06", "Asia/Tokyo", "2025-03-01T04:00:06"),
        ("2025-03-01 09:30:06 +0000", "UTC", "2025-03-01T09:30:06"),
        ("2025-03-01 03:52:06", "UTC", "2025-03-01T03:52:06"),
        ("2025-02-20 04:00:06", "UTC", "2025-02-20T04:00:06"),
    ],
)
def test_a_stamp_without_a_zone_takes_the_one_that_its_wrapper_implies(stamp, zone, expected):
    [event] = events_of(docker(f"{stamp} INFO started\n"), timezone=zone)
    assert event["time"] == at(expected)


def test_output_that_merely_starts_with_a_date_keeps_it_and_has_its_wrappers_time():
    printed = ["2019-06-01 10:11:12       4096 part-0000.parquet", "2024-01-01 00:00:00 loaded", "2025-03-01 04:00:06"]
    stamped = ["2025-03-01 04:00:06 loaded", "2024-01-01 00:00:00 INFO loaded"]
    events = events_of(wrapped("\n".join(printed + stamped), NAMED["airflow-process"]))
    assert values(events, "time", "message") == [
        *((at("2025-03-01T04:00:07"), line) for line in printed),
        (at("2025-03-01T04:00:06"), "loaded"),
        (at("2024-01-01T00:00:00"), "loaded"),
    ]


@pytest.mark.parametrize(
    "line", ["E0301 04:00:02.000000     811 server.go:42] failed\n", "Mar  1 04:00:02 edge-2 spark[811]: failed\n"]
)
def test_a_stamp_without_a_year_takes_its_wrappers_however_the_file_grows(tmp_path, line):
    text = cri(ERROR) + cri(line)
    lens = Lens(tmp_path / "home")
    for length in (len(text) - 40, len(text) - 16, len(text)):
        lens.ingest(write(tmp_path / "app.log", text[:length], "2027-01-04"))
    whole = events_of(text, modified="2027-01-04")
    assert stored(lens)["time"][-1] == whole[-1]["time"] == at("2025-03-01T04:00:02")


@pytest.mark.parametrize("names", [(), ("docker",), ("airflow-spark-submit",), ("cloudwatch-export",)], ids="+".join)
def test_a_header_is_read_after_a_progress_bar(names):
    bar = "\r[Stage 1:==>   (1 + 1) / 4]"
    text = "".join(before + ERROR for before in (f"{bar}\r", bar * 2 + "[Stage 2:>  (0 + 0) / 1]", f"{bar}\r    \r"))
    events = events_of(wrapped(text, *map(NAMED.get, names)))
    assert values(events, "time", "level", "message") == [(at("2025-03-01T04:00:04"), "ERROR", "failed")] * 3


def test_airflows_own_coloured_lines_have_their_time_and_level():
    header = "[\x1b[34m2025-03-01T04:00:07.000+0000\x1b[0m] {\x1b[34mtaskinstance.py:\x1b[0m19} \x1b[31mERROR\x1b[0m - "
    events = events_of(f"{header}Task failed\x1b[0m\n")
    assert values(events, "time", "level", "message") == [(at("2025-03-01T04:00:07"), "ERROR", "Task failed")]


@pytest.mark.parametrize("line", ['level=error msg="slow query" took=1', 'msg="slow query" level=error'])
def test_logfmt_with_quotes_is_read_inside_json(line):
    events = events_of(f"2025-03-01T04:00:07+00:00\tapp.etl\t{json.dumps({'message': line})}\n")
    assert values(events, "level", "message") == [("ERROR", "slow query")]


SECRETS = [
    'connecting with {"password": "Zq7inv<ntdXk42"} now\n',
    "opening postgresql://etl:Zq7invntdXk42@db/shop\n",
    "password\t= Zq7invntdXk42\n",
]


@each_runtime
@pytest.mark.parametrize("line", SECRETS)
def test_no_part_of_a_secret_is_stored_while_its_file_grows(tmp_path, runtime, line):
    split = line.index("ntdX")
    text = runtime(line[:split]) + runtime("other\n", "stdout") + runtime(line[split:])
    lens = Lens(tmp_path / "home")
    for length in (text.index("Zq7") + 5, text.index("\n") + 1, text.index("ntdX") + 5, len(text) - 2, len(text)):
        lens.ingest(write(tmp_path / "app.log", text[:length]))
        assert b"Zq" not in (shown := stored(lens).write_ndjson().encode())
        assert b"ntdX" not in shown
    assert not found_in_store(lens, "ntdX")
    [event] = stored(lens).to_dicts()
    assert values(events_of(event["text"] + "\n"), "text", "message") == values([event], "text", "message")


@each_wrapper
def test_secrets_are_masked_as_in_the_bare_log(names):
    text = "".join(ERROR.replace("failed\n", line) for line in SECRETS)
    events = events_of(wrapped(text, *map(NAMED.get, names)))
    assert_as_bare(events, events_of(text))
    assert not any("Zq7" in str(event) or "Xk42" in str(event) for event in events)


KEY_BODY = ["MIIEowIBAAKCAQEAxk3Jd9fKq2LmN8pRt5VwYz1Bc4Df7Gh0Jk3Mn6PqAb3dEf6h\n"] * 2 + ["Zq7xk3J=\n"]
KEY = ["-----BEGIN RSA PRIVATE KEY-----\n", *KEY_BODY, "-----END RSA PRIVATE KEY-----\n"]
SECRETS_OF_LINES = [KEY, ["  password:\n", "    Zq7invntdXk42\n"], ["password: |\n", "  Zq7invnt\n", "  Zq7dXk42\n"]]


def masked(text):
    return re.sub("(?:MIIE|Zq7)[A-Za-z0-9=]+", "***", text)


def text_of(events):
    return "".join(event["text"] + "\n" for event in events)


@pytest.mark.parametrize("columns", [",ecs/etl/0a", ',"a, b",123456789012:/aws/etl', ",2025-03-01 04:00:08.000,"])
@pytest.mark.parametrize("stamp", ["1740801607120", "2025-03-01 04:00:07.120"])
def test_the_columns_after_a_message_are_no_part_of_it(stamp, columns):
    log = SPARK_LOG + "".join(line for lines in SECRETS_OF_LINES for line in [ERROR, *lines])
    cells = ['"' + line.replace('"', '""') + '"' if re.search('[,"]', line) else line for line in log.splitlines()]
    text = "".join(f"{stamp},{cell}{columns}\n" for cell in cells)
    events = events_of(text)
    assert_as_bare(events, events_of(log))
    assert text_of(events) == masked(text)


@pytest.mark.parametrize("name", NAMED)
def test_a_key_is_masked_with_no_header_before_it_and_its_wrappers_are_kept(name):
    text = wrapped("".join(KEY), NAMED[name])
    assert text_of(events_of(text)) == masked(text)


@pytest.mark.parametrize("lines", SECRETS_OF_LINES[1:])
@pytest.mark.parametrize("name", ["cloudwatch-csv", "cloudwatch-export", "time-and-message"])
def test_a_value_on_the_next_line_is_masked_with_no_header_before_it(name, lines):
    text = wrapped("".join(lines), NAMED[name])
    assert text_of(events_of(text)) == masked(text)


@each_runtime
@pytest.mark.parametrize("lines", SECRETS_OF_LINES)
@pytest.mark.parametrize("others", [["rows: 3\n"] * 5, [ERROR] * 5, KEY], ids=["printed", "errors", "key"])
def test_a_secret_is_masked_though_another_stream_interrupts_it(runtime, lines, others):
    text = "".join(runtime(line) + runtime(other, "stdout") for line, other in zip(lines, others, strict=False))
    events = events_of(text + runtime(ERROR))
    assert text_of(events[:-1]) == masked(text)
    assert events[-1]["message"] == "failed"


def test_a_key_is_masked_though_another_program_interrupts_it_in_syslog():
    other = "Mar 01 04:00:07 edge-2 cron[9]: started (daily)\n"
    text = other.join(wrapped(line, NAMED["rfc-3164"]) for line in KEY)
    assert text_of(events_of(text)) == masked(text)


def test_an_interrupted_key_is_masked_while_its_file_grows(tmp_path):
    lines = [part for line in KEY for part in (cri(line), cri(ERROR, "stdout"), cri(ERROR, "stdout"))]
    lens = Lens(tmp_path / "home")
    for count in range(1, len(lines) + 1):
        lens.ingest(write(tmp_path / "app.log", "".join(lines[:count])))
        assert masked(text := text_of(stored(lens).to_dicts())) == text
    assert text == masked("".join(lines))


def test_a_masked_number_in_wrapped_json_is_a_string():
    [event] = events_of(docker('{"level":"WARN","msg":"in","password":91827364}\n'))
    assert json.loads(event["fields"])["password"] == "***"


def test_a_secret_among_a_wrappers_own_keys_is_masked():
    record = {"log": ERROR, "stream": "stderr", "attrs": {"DB_PASSWORD": "Zq7invntdXk42"}}
    [event] = events_of(cri(json.dumps(record) + "\n"))
    assert "Zq7" not in str(event)
    assert (event["message"], json.loads(event["fields"])["attrs"]) == ("failed", {"DB_PASSWORD": "***"})


LINES = [ERROR, *TRACE, "Traceback (most recent call last):\n", '  File "a.py", line 1\n', "KeyError: 1\n", "printed\n"]
LINES += ["\n", "  indented\n", "password=hun", "ter2 set\n", "25/03/01 04:00:08 INFO Job: café\n", '"\n']
LINES += [*KEY[:2], "password:\n"]
WAYS = [
    docker,
    cri,
    lambda part: docker(part, "stdout"),
    lambda part: cri(part, "stdout"),
    lambda part: part.strip("\n") + "\n",
]
WAYS += [
    lambda part, name=name: wrapped(part, NAMED[name])
    for name in ("airflow-spark-submit", "rfc-3164", "cloudwatch-export", "compose-named")
]
WAYS += [lambda part: f'1740801607120,"{part}\n', lambda part: docker(wrapped(part, NAMED["rfc-3164"]))]


@st.composite
def mixed_logs(draw):
    ways = st.sampled_from(draw(st.lists(st.sampled_from(WAYS), min_size=1, max_size=3)))
    pairs = draw(st.lists(st.tuples(ways, st.sampled_from(LINES)), min_size=3, max_size=16))
    return "".join(way(line) for way, line in pairs).encode()


@settings(max_examples=40)
@given(mixed_logs(), st.lists(st.integers(1, 1000), min_size=2, max_size=4), st.integers(30, 200))
def test_events_do_not_depend_on_where_the_file_is_cut(text, cuts, block_bytes):
    def contents(lens):
        return stored(lens).with_columns(pl.when(~pl.col("time_inferred")).then("time")).rows()

    with TemporaryDirectory() as folder:
        log, grown, in_blocks = Path(folder, "app.log"), Lens(f"{folder}/grown"), Lens(f"{folder}/blocks")
        for length in (*sorted(len(text) * cut // 1000 for cut in cuts), len(text)):
            grown.ingest(write(log, text[:length], "2025-03-02"))
        with (
            patch.object(cursor, "READ_BYTES", block_bytes),
            patch.multiple(mapper, _BATCH_WEIGHT=1, _SEGMENT_WEIGHT=400),
        ):
            in_blocks.ingest(log)
        whole = ingested(f"{folder}/whole", log)
        assert contents(grown) == contents(in_blocks) == contents(whole)
        assert len(non_blank_lines("\n".join(stored(whole)["text"]))) == len(non_blank_lines(text.decode()))


def test_the_hard_spaces_of_a_copied_page_hide_no_wrapper(bare):
    copied = wrapped(SPARK_LOG, NAMED["airflow-process"]).replace("} INFO - ", "}\u00a0INFO\u00a0-\u00a0")
    assert "\u00a0" in copied
    assert_as_bare(events_of(copied), bare)
