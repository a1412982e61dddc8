import html
import json
import random
import re
import string
import time
from pathlib import Path
from urllib.parse import quote

import polars as pl
import pytest
from helpers import append, events_of, found_in_store, texts, write
from hypothesis import given, note, settings
from hypothesis import strategies as st

from emrlens.parsers.secrets import MASK, find_secrets, masked_text, masked_values, may_hold_secret
from emrlens.parsers.secrets.phrases import PHRASES
from emrlens.parsers.secrets.programs import PROGRAMS
from emrlens.parsers.secrets.tokens import TOKENS

RANDOM = "qZx7WvUt3SrQpOnMlK9JiHgFeDcBaZyXw4VuTsRq"
ALPHABETS = {"": string.ascii_letters + string.digits, "x": "0123456789abcdef", "d": string.digits, "U": string.ascii_uppercase + string.digits}  # fmt: skip
HEADER = "25/03/01 04:00:00 INFO Job: "


def samples(name):
    content = Path(__file__).with_name(name).read_text(encoding="utf-8")
    return [re.sub(r"(?m)^\| ", "", text).rstrip("\n") for text in re.findall(r"(?m)(?:^\| .*\n)+|^[^#\n].*", content)]


def invented(pieces):
    chance = random.Random(1)
    return re.sub(r"\{(\d+)(\w?)\}", lambda found: "".join(chance.choices(ALPHABETS[found[2]], k=int(found[1]))), "".join(pieces))  # fmt: skip


def private_key(kind, prefix="", headers=()):
    body = [f"«{invented(['{64}'])[shift:]}{'A' * shift}»" for shift in range(3)]
    lines = [f"-----BEGIN {kind}-----", *headers, *body, "«Qw3r»" if not prefix else "«Qw==»", f"-----END {kind}-----"]
    return "\n".join(prefix + line for line in lines)


def written(sample):
    return re.sub("[«»]", "", sample.replace("«»", RANDOM))


def masked(sample):
    return re.sub("«.*?»", MASK, sample)


KEY = "PRIVATE" + " KEY"
KEPT = samples("kept.txt")
SECRETS = [
    *samples("masked.txt"),
    *(it["sample"].replace("SECRET", "«»") for it in (*PHRASES, *PROGRAMS) if not it.get("only_if_cut")),
    *(f"got {''.join(token.get('context', ''))}«{invented(token['sample'])}» today" for token in TOKENS),
    private_key(KEY),
    private_key(f"RSA {KEY}", headers=["Proc-Type: 4,ENCRYPTED", "DEK-Info: AES-128-CBC,9F8E7D6C5B4A39281706F5E4D3C2B1A0"]),
    private_key(f"OPENSSH {KEY}", prefix=HEADER),
    private_key(f"PGP {KEY} BLOCK", prefix="    "),
    f"private_key={private_key(KEY)}",
    f'{{"private_key": "{private_key(KEY)}\\n", "id": 1}}'.replace("\n", "\\n"),
    f"-----BEGIN {KEY}----- «{RANDOM} {RANDOM} Qw==» -----END {KEY}-----",
    "\x1b[36mpassword\x1b[0m=\x1b[35m«»\x1b[0m",
    '{\x1b[34;1m"password"\x1b[0m: \x1b[32m"«»"\x1b[0m}',
    "db.\x1b[01;31m\x1b[Kpassword\x1b[m\x1b[K=«»",
]  # fmt: skip


def ingested_texts(lens, logs, contents):
    for number, content in enumerate(contents):
        write(logs / f"{number:04}.log", content)
    assert lens.ingest(logs).problems == []
    events = lens.search("*", limit=0).sort("path", "line")
    return events.group_by("path", maintain_order=True).agg(pl.col("text").str.join("\n"))["text"].to_list()


@pytest.mark.parametrize("sample", SECRETS)
def test_only_the_secret_is_masked_and_masking_again_changes_nothing(sample):
    assert masked_text(written(sample)) == masked(sample)
    assert masked_text(masked(sample)) == masked(sample)
    assert may_hold_secret(pl.Series([written(sample)])).item()


@pytest.mark.parametrize("text", KEPT)
def test_text_that_only_resembles_a_secret_is_kept(text):
    assert find_secrets(text) == []


@pytest.mark.parametrize("ending", ["\n", "\r\n", ""])
def test_an_ingest_stores_the_same(lens, logs, ending):
    contents = [written(text).replace("\n", ending or "\n") + ending for text in (*SECRETS, *KEPT)]
    assert ingested_texts(lens, logs, contents) == [*map(masked, SECRETS), *KEPT]


def test_hard_spaces_hide_no_secret_and_are_kept():
    pasted = [sample.replace(" ", "\xa0") for sample in SECRETS]
    assert masked_values(pl.Series(map(written, pasted))).to_list() == list(map(masked, pasted))


@pytest.mark.parametrize("depth", [1, 2])
def test_a_text_within_json_is_masked_and_the_json_stays_valid(depth):
    for sample in (sample for sample in SECRETS if "«»" in sample or "swordfish" in sample):
        text = written(sample)
        for _ in range(depth):
            text = json.dumps({"log": text, "rows": 7}, ensure_ascii=False)
        text = masked_values(pl.Series([text])).item()
        for _ in range(depth):
            record = json.loads(text)
            text = record.pop("log")
            assert record == {"rows": 7}
        assert not re.search(f"{RANDOM}|swordfish", text), sample


@pytest.mark.parametrize("encode", [html.escape, quote])
@pytest.mark.parametrize("form", ['{"api_key": "%s"}', "a=1&password=%s&b=2", "<password>%s</password>", "Authorization: Basic %s"])  # fmt: skip
def test_encoded_text_is_masked(encode, form):
    assert masked_values(pl.Series([encode(form % RANDOM)])).item() == encode(form % "XYZ").replace("XYZ", MASK)


@pytest.mark.parametrize(
    ("before", "after"),
    [
        ('{"password":73915528,"rows":7}', '{"password":"***","rows":7}'),
        ('{"api_key": -7.3915e8}', '{"api_key": "***"}'),
        ('{"name":"db.password","value":73915528}', '{"name":"db.password","value":"***"}'),
        ('{"log":"{\\"pin\\": 739155}"}', '{"log":"{\\"pin\\": \\"***\\"}"}'),
        ('{"next_token":***,"rows":7}', '{"next_token":"***","rows":7}'),
        ('{"log":"{\\"next_token\\":***}"}', '{"log":"{\\"next_token\\":\\"***\\"}"}'),
    ],
)
def test_a_mask_in_json_is_a_string(before, after):
    assert masked_values(pl.Series([before, after])).to_list() == [after, after]


PIECES = st.sampled_from(
    [*"\"'\\=:,; \n()[]{}<>&@/|", "password", "token", "--password", "Authorization", "Cookie", "name", "value", "Bearer ", "mysql -p",
     "https://u:", "%3D", "&quot;", "\\n", "é", "swordfish", "73915528", RANDOM, MASK, f"-----BEGIN {KEY}-----", "\x1b[0m"]
)  # fmt: skip
TEXTS = st.lists(PIECES, max_size=12).map("".join)


@given(TEXTS)
@settings(max_examples=1500, deadline=None, derandomize=True)
def test_any_text_keeps_its_lines_and_is_masked_once(text):
    once = masked_text(text)
    assert (once.count("\n"), masked_text(once)) == (text.count("\n"), once)
    edges = [edge for span in find_secrets(text) for edge in span]
    assert edges == sorted(edges)


@given(
    st.dictionaries(TEXTS.map("k{}".format), st.one_of(TEXTS, st.integers(), st.lists(TEXTS, max_size=2)), max_size=3)
)
@settings(max_examples=1000, deadline=None, derandomize=True)
def test_any_json_stays_valid(record):
    note(text := masked_text(json.dumps(record)))
    assert isinstance(json.loads(text), dict)


@pytest.mark.every_store("embedded", "in-files")
def test_a_secret_cut_off_by_the_end_of_the_file_is_never_stored(lens, logs):
    forms = ["password=«»", "token=«»", '{"api_key": "«»"}', "mysql -p«» shop", "s3://etl:«»@bucket", "<password>«»</password>",
             "Authorization: Bearer «»", f"got «ghp{'_'}{RANDOM}»", f"-----BEGIN {KEY}-----\n«»"]  # fmt: skip
    wholes = [written(form) + "\n" for form in forms]
    ingested_texts(lens, logs, [whole[: whole.index(RANDOM) + 12] for whole in wholes])
    assert ingested_texts(lens, logs, wholes) == list(map(masked, forms))
    assert not found_in_store(lens, RANDOM[:8])


def test_a_secret_of_several_lines_is_masked_while_the_file_grows(lens, logs):
    forms = [sample for sample in SECRETS if "\n" in sample]
    lines = [written(form).split("\n") for form in forms]
    for count in range(1, max(map(len, lines)) + 1):
        stored = ingested_texts(lens, logs, ["\n".join(its_lines[:count]) + "\n" for its_lines in lines])
    assert stored == list(map(masked, forms))
    assert not found_in_store(lens, "swordfish", "hunter2")


def test_a_long_list_of_settings_is_not_cut_between_a_name_and_its_value():
    for filler in range(97, 101):
        content = "env:\n" + "  a: b\n" * filler + "  password: |\n    swordfish\n    swordfish\n"
        assert "swordfish" not in str(events_of(content))


def test_lines_after_a_name_or_a_key_are_records_of_their_own():
    content = f"Enter password:\n{HEADER}started\n{written(private_key(KEY))}\n{HEADER}done\nlast line\n"
    assert [event["line"] for event in events_of(content)] == [1, 2, 3, 9, 10]


@pytest.mark.every_store("embedded", "in-files")
def test_the_digits_of_a_secret_are_not_stored_either(lens, logs):
    append(logs / "app.log", "password=73915528460173\nport=82604417395521\n")
    lens.ingest(logs)
    assert texts(lens) == ["password=***", "port=82604417395521"]
    assert found_in_store(lens, "82604417395521")
    assert not found_in_store(lens, "73915528460173")


@pytest.mark.parametrize(
    "piece",
    ["password=", "password=null ", "token", 'password":"', "password='", "--password ", "mysql ", "mysql -p", "sshpass -p ", "://a:", "eyJ",
     "eyJaaaaaaaaa-", "\\", "%25", "&amp;", "<password>", "password: |\n ", "Cookie: a=b; ", "Authorization: Digest a=b,", "sk-", "echo ",
     f"-----BEGIN {KEY}-----\n", "name=password value=", '"password":["a1b2c3",', "a", " "],
)  # fmt: skip
def test_near_matches_take_linear_time(piece):
    def seconds(count):
        text = f"password=x -----BEGIN {KEY}-----\n{piece * (count // len(piece))}!"
        start = time.process_time()
        masked_text(text)
        return time.process_time() - start

    assert seconds(160_000) < 20 * seconds(20_000) + 0.2
