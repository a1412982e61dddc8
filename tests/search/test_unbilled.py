import json
import warnings

import pytest
from helpers import append, request, run, write

from emrlens.search.unbilled import UnbilledWarning

pytestmark = pytest.mark.every_store

TIME, GET = "[01/Mar/2025:04:00:07 +0000]", '"GET /a HTTP/1.1"'
COLUMNS = "date time x-edge-location sc-bytes c-ip cs-method cs(Host) cs-uri-stem sc-status cs(Referer) cs(User-Agent) cs-uri-query cs(Cookie) x-edge-result-type x-edge-request-id x-host-header"
VALUES = "2025-03-01 04:00:07 AMS1-C2 70 198.51.100.4 GET d9.cloudfront.net /a 200 - Mozilla/5.0%20(X11;%20KHTML,%20like) - - Miss r7 shop.example"
CLOUDFRONT = {
    **{f"w3c {gap!r}": f"#Version: 1.0\n#Fields: {COLUMNS}\n{VALUES.replace(' ', gap)}\n" for gap in "\t ,;|"},
    **{f"plain {gap!r}": f"1740801607 E2ABC {VALUES}\n".replace(" ", gap) for gap in "\t ,;|"},
    "names without #Fields": f"{COLUMNS}\n{VALUES}\n".replace(" ", ","),
    "CR": f"#Version: 1.0\r#Fields: {COLUMNS}\r{VALUES}\r",
    "json": json.dumps(dict(zip(COLUMNS.split(), VALUES.split(), strict=True))),
    "chosen": "#Fields: timestamp(ms) x-host-header sc-bytes cs-uri-stem\n1740801607000;shop.example;70;/a\n",
    "chosen json": '{"timestamp": 1740801607, "sc-bytes": 70, "x-host-header": "shop.example", "cs-uri-stem": "/a"}',
    "real time": "1740801607.120\t198.51.100.4\t0.010\t200\t70\tGET\thttps\tshop.example\t/a\t31\tAMS1-C2\tr7\tshop.example\t0.011\n",
}
SERVERS = [
    f'198.51.100.4 - - {TIME} 12 {GET} 200 70 "-" "curl"',
    f'198.51.100.4 - - {TIME} "shop.example" {GET} 200 70 "-" "curl" rt=0.1',
    f'198.51.100.4 - - {TIME}  200 {GET} 70 "-" "curl" "-"',
    f'198.51.100.4 - - {TIME} {GET} "200" "70"',
    f"198.51.100.4 - [198.51.100.4] - - {TIME} {GET} 200 70",
    f'"198.51.100.4, 10.0.0.1" - - {TIME} {GET} 200 70',
    f"2001:db8::4 {TIME} {GET} 200 70",
    f" 198.51.100.4 - - {TIME.upper()} {GET} 200 70",
    f"198.51.100.4\t-\t-\t{TIME}\t{GET}\t200\t70",
    f"pc7.example.org - ada [2025-03-01 04:00:07.120] {GET} 200 70",
    f"2025-03-01T05:00:07+01:00 198.51.100.4 {GET} 200 70 0.004",
    f'198.51.100.4 - - {TIME} {GET} 123 200 70 "-" "curl"',
    f"198.51.100.4 - - {TIME} {GET} 12 200 70",
    f"198.51.100.4 - - {TIME} {GET} 200 70 404",
    f'2025-03-01T04:00:07Z 198.51.100.4 {GET} 731 200 70 "-" "curl"',
    '{"time":"2025-03-01T04:00:07Z","level":"info","remote_ip":"198.51.100.4","method":"GET","uri":"/a","status":200,"bytes_out":70}',
    '{"time":"2025-03-01T04:00:07Z","level":"info","msg":"served","ip":"198.51.100.4","method":"GET","path":"/a","status":200,"bytes":70}',
    '{"ts":1740801607.25,"level":"info","msg":"handled request","request":{"remote_ip":"198.51.100.4","uri":"/a"},"size":70,"status":200}',
    '{"ts":1740801607.25,"request":{"remote_ip":"198.51.100.4","method":"GET","uri":"/a"},"size":70,"status":200}',
    '{"ClientHost":"198.51.100.4","DownstreamContentSize":70,"DownstreamStatus":200,"RequestPath":"/a","StartUTC":"2025-03-01T04:00:07.123456789Z"}',
    '{"time_local":"01/Mar/2025:04:00:07 +0000","request_method":"GET","request_uri":"/a","status":"200","bytes_sent":"70"}',
]
UNKNOWN = f"198.51.100.4 - - {TIME} {GET} 200 0.004 70\n"


def named(lens, logs, *query, **options):
    with warnings.catch_warnings(record=True) as given:
        warnings.simplefilter("always", UnbilledWarning)
        lens.usage(*query, **options)
    return [str(warning.message).removeprefix(f"{logs}/").partition(": the format")[0] for warning in given]


def test_the_formats_of_cloudfront_are_billed(lens, logs):
    for name, text in CLOUDFRONT.items():
        write(logs / f"{name.encode().hex()}.log", text)
    lens.ingest(logs)
    assert lens.usage(by="day,site,asset").rows() == [
        ("2025-03-01", "shop.example", "/a", len(CLOUDFRONT), 70 * len(CLOUDFRONT))
    ]
    assert named(lens, logs) == lens.mapreduce("bandwidth", logs).problems == []


def test_the_variants_of_web_servers_are_billed(lens, logs):
    lens.ingest(write(logs / "a.log", "\n".join(SERVERS)))
    assert lens.search("NOT access_log:* OR time_inferred:true")["text"].to_list() == []
    assert lens.usage(by="day,status,asset").rows() == [("2025-03-01", 200, "/a", len(SERVERS), 70 * len(SERVERS))]


def test_lines_that_are_not_billed_are_named(lens, logs):
    write(logs / "cut.log", "# a comment\n" + request() + "198.51.100.4 - - [01/Mar/20\n" + request() + UNKNOWN)
    write(logs / "proxy.log", f'[2025-03-01T04:00:07.120Z] {GET} 200 - 0 70 3 "198.51.100.4"\n' * 3)
    write(logs / "E2ABC.2025-03-01-04.0a1b", "04:00:07\t70\t/a\n")
    write(logs / "shifted.log", f"#Fields: {COLUMNS}\n" + VALUES.replace(" ", ",").replace("/a", "/a,200,b") + "\n")
    write(logs / "sizeless.log", "#Fields: date time cs-uri-stem\n2025-03-01 04:00:07 /a\n")
    write(logs / "split.log", "#Fields: date sc-bytes\n2025-03-01~70\n")
    write(logs / "syslog", "Mar  1 04:00:00 web1 cron[1]: started\n" * 30 + request() + UNKNOWN)
    lens.ingest(logs)
    expected = [
        "E2ABC.2025-03-01-04.0a1b: 1 line not billed, from line 1",
        "cut.log: 2 lines not billed, from line 3",
        "proxy.log: 3 lines not billed, from line 1",
        "shifted.log: 1 line not billed, from line 2",
        "sizeless.log: 1 line not billed, from line 2",
        "split.log: 1 line not billed, from line 2",
        "syslog: 1 line not billed, from line 32",
    ]
    assert named(lens, logs) == expected
    assert named(lens, logs, "site:other NOT status:404") == [line for line in expected if "sizeless" not in line]
    assert named(lens, logs, "path:*/cut.log") == expected[1:2]
    assert named(lens, logs, "path:*/cut.log", since="2025-04-01") == []
    for command in (["usage", "--csv"], ["mapreduce", "bandwidth", logs]):
        result = run(*command)
        assert (result.returncode, "300" in result.stdout) == (1, True)
        assert all(line in result.stderr for line in expected), result.stderr


def test_harmless_lines_are_not_named(lens, logs):
    error = f"2025/03/01 04:00:07 [error] 7#7: *404 open() failed, client: 198.51.100.4, request: {GET}\n"
    write(logs / "access.log", "#Software: x\n" + request() + "\n" + error + "==> b.log <==\n")
    write(
        logs / "job.log",
        f"2025-03-01 04:00:07,000 DEBUG urllib3.connectionpool: http://10.0.0.1:80 {GET} 200 70\nplain\n",
    )
    write(
        logs / "app.log", '{"time": "2025-03-01T04:00:00Z", "level": "info", "path": "/a", "status": 200, "size": 5}\n'
    )
    lens.ingest(logs)
    result = run("usage", "--csv")
    assert (result.returncode, result.stdout.splitlines()[1:], result.stderr) == (0, [",1,100"], "")
    assert lens.mapreduce("bandwidth", logs).problems == []


def test_requests_that_are_in_doubt_or_have_a_level_are_named(lens, logs):
    lines = {
        "either.log": f'198.51.100.4 - - {TIME} {GET} 431 200 70 "-" "curl"',
        "keys.log": '{"level":"info","addr":"198.51.100.4","method":"GET","uri":"/a","status":200,"out_bytes":70}',
        "logfmt.log": "time=2025-03-01T04:00:07Z level=info client=198.51.100.4 method=GET path=/a status=200 bytes=70",
        "neither.log": f"198.51.100.4 - - {TIME} {GET} 123 731 200 70",
        "quoted.log": f'198.51.100.4 - - {TIME} {GET} "431" "200" "70"',
        "ssl_request_log": f"{TIME} 198.51.100.4 TLSv1.2 ECDHE-RSA-AES128 {GET} 70",
    }
    lens.ingest(*(write(logs / name, line + "\n") for name, line in lines.items()))
    assert named(lens, logs) == [f"{name}: 1 line not billed, from line 1" for name in lines]
    assert len(lens.mapreduce("bandwidth", logs).problems) == len(lines)
    assert lens.count("access_log:*") == 0


def test_what_a_program_fetches_is_neither_billed_nor_named(lens, logs):
    record = {"time": "2025-03-01T04:00:00Z", "level": "info", "msg": "downloaded", "status": 200}
    others = [
        {"url": "https://x.example/a", "bytes": 70, "client": "s3"},
        {"url": "https://x.example/a", "bytes": 70, "method": "GET", "remote_ip": "198.51.100.4"},
        {"url": "https://x.example/a", "bytes_sent": 70},
        {"path": "/a", "size": 70, "method": "GET", "client": "s3"},
    ]
    lens.ingest(write(logs / "app.log", "".join(json.dumps(record | other) + "\n" for other in others)))
    assert (lens.count("access_log:*"), named(lens, logs)) == (0, [])


@pytest.mark.parametrize("header", ["timestamp,message", '"@timestamp","@message"'])
def test_the_header_of_a_csv_from_cloudwatch_is_not_named(lens, logs, header):
    cell = request().strip().replace('"', '""')
    lens.ingest(write(logs / "result.csv", f'{header}\r\n1740801600000,"{cell}"\r\n'))
    assert named(lens, logs) == lens.mapreduce("bandwidth", logs).problems == []
    assert lens.usage()["bytes"].to_list() == [100]


def test_a_log_without_a_column_of_dates_goes_by_its_date_lines(lens, logs):
    fields = "#Fields: time cs-uri-stem sc-status sc-bytes\n"
    write(logs / "b.log", f"{fields}#Date: 05-Mar-2025 04:00:00\n03:59:58 /a 200 8\n")
    for more in (
        f"#Version: 1.0\n#Date: 2025-03-01 23:00:00\n{fields}" + "23:00:00 /a 200 1\n" * 3,
        "00:00:01 /a 200 2\n",
        "#Date: 2025-03-04 00:00:00\n00:00:01 /a 200 4\n",
    ):
        append(logs / "a.log", more)
        lens.ingest(logs)
    expected = [("2025-03-01", 3), ("2025-03-02", 2), ("2025-03-04", 4), ("2025-03-05", 8)]
    assert lens.usage(by="day").select("day", "bytes").rows() == expected
