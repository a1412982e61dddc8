import json

import history_files as files
import pytest
from helpers import at, events_of, found_in_store, run, stored, texts, write
from history_files import ATTEMPT, JOB, SPARK, TRACE, jhist, json_lines

APPLICATION = "application_1740801000000_0007"
HADOOP_1 = (
    f'MapAttempt TASK_TYPE="MAP" TASKID="task_1740801000000_0007_m_000003" TASK_ATTEMPT_ID="{ATTEMPT}" TASK_STATUS="FAILED"'
    ' FINISH_TIME="1740801612500" HOSTNAME="/default-rack/worker-1" {} ERROR="{}\n"{}\n'
    f'Job JOBID="{JOB}" JOB_PRIORITY="NORMAL"\n'
)
FAILED_ATTEMPTS = {
    "json": jhist(binary=False),
    "binary": jhist(binary=True),
    "0.20": HADOOP_1.format(r'COUNTERS="{(a\.b)(A)[(MAP_INPUT_RECORDS)(Map \\(in\\))(12)]}"', TRACE.replace(".", "\\."), " ."),
    "0.18": HADOOP_1.format('COUNTERS="Map-Reduce Framework.Map input records:12"', TRACE, ""),
    "spark": json_lines(SPARK),
}  # fmt: skip


@pytest.mark.parametrize("name", FAILED_ATTEMPTS)
def test_a_failed_attempt_is_one_error_with_typed_fields(name):
    [event] = [event for event in events_of(FAILED_ATTEMPTS[name], "renamed") if event["fingerprint"]]
    fields = json.loads(event["fields"])
    assert (event["time"], event["level"], event["host"], event["exception"]) == (at("2025-03-01T04:00:12.5"), "ERROR", "worker-1", "java.lang.ArithmeticException")  # fmt: skip
    assert (fields["status"], fields["error"], fields["finish"], fields["input_records"]) == ("FAILED", TRACE, "2025-03-01T04:00:12.500Z", 12)  # fmt: skip
    assert (event["attempt"], fields.get("job")) == (("0", None) if name == "spark" else (ATTEMPT, JOB))
    assert event["application"] == (None if name[0] == "0" else APPLICATION)


def test_typed_fields_can_be_searched_and_grouped(lens, logs):
    write(logs / "history", jhist(binary=True))
    lens.ingest(write(logs / "events", json_lines(SPARK)).parent)
    assert stored(lens, f"attempt:{ATTEMPT} job:{JOB} status:failed")["line"].to_list() == [2]
    assert lens.count("stage:0 task:3 executor:2 took:>2 fields.start:>=2025-03-01T04:00:10") == 1
    assert lens.errors(by="attempt").select("attempt", "message").sort("attempt").rows() == [("0", TRACE), (ATTEMPT, TRACE)]  # fmt: skip
    assert "TaskEnd stage=0 stage_attempt=0 task=3" in run("search", "stage:0", "--color").stdout
    assert "Full Stack Trace" in run("search", '"Full Stack Trace"', "--color").stdout


@pytest.mark.parametrize("codec", ["lz4", "snappy", "lzf", "zstd"])
def test_an_event_log_in_progress_is_completed_under_its_final_name(lens, logs, codec):
    text, pack = json_lines(SPARK), getattr(files, codec)
    unfinished = write(logs / f"{APPLICATION}.{codec}.inprogress", pack(text[:-50]))
    assert lens.ingest(logs).problems == []
    unfinished.unlink()
    lens.ingest(write(logs / f"{APPLICATION}.{codec}", pack(text)))
    events = stored(lens)
    assert [json.loads(fields)["record"] for fields in events["fields"]] == ["LogStart", "EnvironmentUpdate", "ApplicationStart", "TaskEnd"]  # fmt: skip
    assert events["time"][0] == at("2025-03-01T04:00")


def test_lzf_copies_earlier_output(lens, logs):
    lens.ingest(write(logs / "packed", b"ZV\1\0\x0b\0\x13\x01ab\xe0\x03\x01\x01 c\x20\x0f"))
    assert texts(lens) == ["ababababababab caba"]


def test_the_parts_of_a_rolling_log_belong_to_its_application(lens, logs):
    name = "app-20250301040000-0003"
    for number, records in enumerate((SPARK[:2], SPARK[3:]), 1):
        write(logs / f"eventlog_v2_{name}/events_{number}_{name}.zstd", files.zstd(json_lines(records)))
    write(logs / f"eventlog_v2_{name}/.events_1_{name}.zstd.crc", b"crc\0\0\0\2\0\1\2\3\4")
    assert lens.ingest(logs).problems == []
    assert lens.count(f"application:{name}") == 3


def test_settings_are_fields_and_their_secrets_are_masked(lens, logs):
    pairs = {"mapreduce.job.name": "a &amp; b", "fs.s3n.awsSecretAccessKey": "hunter22"}
    lines = (f"<property><name>{name}</name><value>{value}</value><source>job.xml</source></property>\n" for name, value in pairs.items())  # fmt: skip
    write(logs / f"{JOB}_conf.xml", f"<configuration>\n{''.join(lines)}</configuration>")
    write(logs / f"{JOB}-1-hadoop-orders.jhist", jhist(binary=True))
    write(logs / "old", f'Job JOBID="{JOB}" JOBNAME="import password\\=hunter22" .\n')
    lens.ingest(write(logs / "events", json_lines(SPARK)).parent)
    [setting] = lens.search(f"application:{APPLICATION} fields.setting:mapreduce.job.name").to_dicts()
    assert (json.loads(setting["fields"])["value"], setting["time"]) == ("a & b", at("2025-03-01T04:00:12.500"))
    assert lens.count("fields.record:EnvironmentUpdate fields:4g") == 1
    assert not found_in_store(lens, "hunter22")


def test_binary_history_cut_short_keeps_its_whole_records(lens, logs):
    [problem] = lens.ingest(write(logs / "history", jhist(binary=True)[:-9])).problems
    assert ("cut short" in problem.reason, lens.count()) == (True, 1)
    lens.ingest(write(logs / "history", jhist(binary=True)))
    assert lens.count() == 2


@pytest.mark.parametrize("kind", ['"E"', '{"type":"array","items":"null"}'])
def test_a_schema_that_could_never_end_is_refused(lens, logs, kind):
    schema = f'{{"type":"record","name":"E","fields":[{{"name":"a","type":{kind}}}]}}'
    [problem] = lens.ingest(write(logs / "history", f"Avro-Binary\n{schema}\n".encode() + b"\xfe" * 8 + b"\1")).problems
    assert "corrupt job history" in problem.reason


@pytest.mark.parametrize("record", ['{"Event":"SparkListenerTaskEnd"}', '{"Event":"A","time":99999999999999999}', '{"type":"A","event":{"finishTime":[1],"error":7}}', 'Task TASKID="'])  # fmt: skip
def test_a_malformed_record_is_still_an_event(record):
    assert [event["text"] for event in events_of(record + "\n")] == [record]
