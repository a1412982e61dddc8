import json

import pytest
from helpers import append, at, events_of, found_in_store, ingested, request, stored, write

from emrlens.parsers.access import FORMATS, json_objects, w3c

SAMPLES = [
    *((known.name, known.sample) for known in FORMATS),
    ("cloudfront", w3c.SAMPLE),
    ("json", json_objects.SAMPLE),
]
UNSTATED = {"apache": ["took"], "alb": ["referrer"], "nlb": ["method", "url", "status", "agent", "referrer"]}
EXPECTED = {"client": "203.0.113.9", "site": "cdn.example.com", "method": "GET", "url": "/acme/logo.png?v=2", "status": 200, "bytes": 5120, "agent": "curl/8.5 (x)", "referrer": "https://shop.example.org/cart", "took": 0.25}  # fmt: skip


def requests_in(content):
    return [fields for event in events_of(content) if "access_log" in (fields := json.loads(event["fields"] or "{}"))]


@pytest.mark.parametrize(("name", "sample"), SAMPLES)
@pytest.mark.parametrize("saved", [str, lambda text: "\ufeff" + text.replace("\n", "\r\n\r\n") + "\r\n"])
def test_every_format_gives_the_same_typed_fields(lens, logs, name, sample, saved):
    lens.ingest(write(logs / "a.log", saved(sample)))
    event = lens.search(f"access_log:{name} | fields time, time_inferred, {', '.join(EXPECTED)}").row(0, named=True)
    assert (event.pop("time"), event.pop("time_inferred")) == (at("2025-03-01T04:00:07"), False)
    assert event == EXPECTED | dict.fromkeys(UNSTATED.get(name, ()))


@pytest.mark.parametrize(
    ("line", "expected"),
    [
        (
            request(url='/a\\" 200 1 \\"', agent='x \\"y\\" \\\\'),
            {"url": '/a" 200 1 "', "bytes": 100, "agent": 'x "y" \\\\'},
        ),
        (request(size="-", status=304), {"bytes": None, "status": 304}),
        (request().replace("- -", '- ""'), {"client": "203.0.113.9", "bytes": 100}),
        (request().replace("203.0.113.9", "10.1.1.1, 10.2.2.2"), {"client": "10.1.1.1", "site": None}),
        (request().replace("203.0.113.9", "2001:db8::1"), {"client": "2001:db8::1"}),
        (request().replace("GET /acme/a.png HTTP/1.1", "-"), {"method": None, "url": None, "bytes": 100}),
        (request().replace(' "-" "curl"', "") + "  an indented line\n", {"bytes": 100, "agent": None}),
        (request(url="http://other.example:81/x"), {"site": "other.example", "url": "/x"}),
    ],
)
def test_unusual_requests(line, expected):
    [fields] = requests_in(line)
    assert {key: fields[key] for key in expected} == expected


def test_columns_can_change_within_a_log_and_hold_while_it_grows(lens, logs):
    append(
        logs / "iis.log",
        "#Fields: date time cs-uri-stem sc-bytes s-port time-taken\n2025-03-01 04:00:00 /a 10 80 250\n",
    )
    append(logs / "iis.log", "#Fields: sc-bytes cs-uri-stem date time\n" + "20 /b 2025-03-01 04:00:01\n" * 3)
    lens.ingest(logs)
    append(logs / "iis.log", "30 /c 2025-03-01 04:00:02\n")
    lens.ingest(logs)
    assert lens.search("* | stats sum(bytes), max(took) by url | where url:*").rows() == [
        ("/a", 10, 0.25),
        ("/b", 60, None),
        ("/c", 30, None),
    ]


def test_a_secret_in_a_url_is_masked_in_every_field(tmp_path, logs):
    write(logs / "a.log", request("/a?token=hunter2hunter2", referrer="https://x.example/?api_key=hunter2hunter2"))
    write(logs / "b.log", w3c.SAMPLE.replace("v=2", "Signature=hunter2hunter2"))
    lens = ingested(tmp_path / "home", logs)
    assert lens.usage()["bytes"].sum() == 5220
    assert not found_in_store(lens, "hunter2")


def test_what_a_client_writes_is_no_error_and_no_origin(tmp_path, logs):
    write(
        logs / "a.log",
        request(agent="java.lang.OutOfMemoryError: x Submitted application application_1740801000000_0007"),
    )
    assert (
        stored(ingested(tmp_path / "home", logs)).select("exception", "fingerprint", "application").row(0)
        == (None,) * 3
    )
