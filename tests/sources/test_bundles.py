import gzip

import pytest
from archive_files import tarred, zipped
from helpers import comparable, ingested, numbered, run, stored, texts, write
from yarn_files import dump, ifile, tfile

from emrlens import Lens

APPLICATION = "application_1740801000000_0007"
ONE, TWO = (f"container_1740801000000_0007_01_00000{n}" for n in (1, 2))
DECOY = b"\nEnd of LogType:stdout\n\nContainer: container_1_0001_01_000009 on x_1\n====\nLogType:a\nLogLength:1\nLog Contents:\n"
LOGS = {
    ONE: {"stderr": numbered(4000).encode(), "stdout": b"", "gc.log": b"caf\xe9, and no line break"},
    TWO: {"stdout": DECOY, "syslog": numbered(3).encode()},
}
FORMATS = {
    "tfile": tfile(LOGS, chunk=1000, block=100),
    "plain tfile": tfile(LOGS, "none"),
    "ifile": ifile(APPLICATION, {ONE: LOGS[ONE]}, {TWO: LOGS[TWO]}),
    "plain ifile": ifile(APPLICATION, LOGS, codec="none"),
    "lzo tfile": tfile(LOGS, "lzo", chunk=1000, block=100),
    "lzo ifile": ifile(APPLICATION, LOGS, codec="lzo"),
    "gzipped ifile": gzip.compress(ifile(APPLICATION, LOGS)),
    **{f"dump {version}": dump(LOGS, version) for version in ("2.4", "2.7", "3.3")},
}
TREE = {
    "j-1/steps/s-1/syslog.gz": gzip.compress(numbered(9).encode()),
    "j-1/node/i-0a1b2c3d/applications/hadoop/steps/s-1/syslog": numbered(5).encode(),
    "j-1/steps/s-1/stderr": "é\n".encode(),
    "j-1/yarn/worker-1_8041": tfile(LOGS),
}


@pytest.fixture(scope="module")
def plain(tmp_path_factory):
    folder = tmp_path_factory.mktemp("plain")
    for container, logs in LOGS.items():
        for name, log in logs.items():
            write(folder / "logs/worker-1_8041" / container / name, log)
    return folder / "logs", comparable(ingested(folder / "home", folder / "logs"))


@pytest.mark.parametrize("name", FORMATS)
def test_aggregated_logs_are_their_containers_logs_and_count_once(lens, logs, plain, name):
    folder, events = plain
    path = write(logs / "worker-1_8041", FORMATS[name])
    assert lens.ingest(logs).problems == []
    assert comparable(lens) == events
    assert set(stored(lens).select("path", "host", "application").rows()) == {(str(path), "worker-1", APPLICATION)}
    assert lens.ingest(logs).unchanged == 1
    assert lens.ingest(folder).events == 0


@pytest.mark.parametrize("name", ["dump 3.3", "tfile", "ifile"])
def test_from_stdin(lens, plain, name):
    assert run("ingest", "-", input=FORMATS[name], text=False).returncode == 0
    assert sorted(texts(lens)) == sorted(Lens(plain[0].parent / "home").search(limit=0)["text"])


@pytest.mark.parametrize("version", ["2.4", "2.7", "3.3"])
@pytest.mark.parametrize(
    "saved",
    [
        lambda text: text.replace("\n", "\r\n").encode("utf-16"),
        lambda text: text.replace("LogLength:", "LogLength:9").replace("9 ", "9").encode("utf-8-sig"),
        lambda text: text.replace("\n", "\n\n").encode(),
        lambda text: text.replace("row 0", "row 0 (edited)").encode(),
    ],
)
def test_a_dump_as_people_save_it(lens, logs, version, saved):
    simple = {ONE: {"stderr": numbered(2).encode(), "stdout": b""}, TWO: {"stdout": b"two\n"}}
    lens.ingest(write(logs / "pasted.txt", saved(dump(simple, version).decode())))
    assert sorted(stored(lens).select("container", "log").rows()) == [(ONE, "stderr")] * 2 + [(TWO, "stdout")]


def test_a_dump_keeps_the_lines_around_its_logs(lens, logs):
    text = b"INFO RMProxy: Connecting\n" + dump({ONE: {"stderr": b"one\n"}}, "3.3") + b"Can not find the rest\n"
    lens.ingest(write(logs / "dump.txt", text))
    assert stored(lens, "NOT container:*").select("line", "text").rows() == [(1, "INFO RMProxy: Connecting"), (text.count(b"\n"), "Can not find the rest")]  # fmt: skip


@pytest.mark.parametrize("name", ["tfile", "plain tfile", "lzo tfile", "dump 3.3", "dump 2.7"])
def test_a_file_cut_short_is_completed_later(lens, logs, plain, name):
    whole = FORMATS[name]
    problems = lens.ingest(write(logs / "worker-1_8041", whole[: len(whole) // 2])).problems
    assert lens.count() > 100
    assert [reason for _, reason in problems if "cut short" not in reason] == []
    assert bool(problems) == ("tfile" in name)
    lens.ingest(write(logs / "worker-1_8041", whole))
    assert comparable(lens) == plain[1]


@pytest.mark.parametrize("codec", ["gz", "lzo"])
def test_a_damaged_block_loses_no_other(lens, logs, codec):
    damaged = bytearray(tfile(LOGS, codec, block=100))
    damaged[300:340] = bytes(range(40))
    assert "corrupt" in lens.ingest(write(logs / "node", damaged)).problems[0].reason
    assert texts(lens, f"container:{TWO} log:syslog") == numbered(3).splitlines()
    assert "corrupt" in lens.ingest(logs).problems[0].reason


def test_an_interrupted_cycle_is_named_and_the_earlier_ones_kept(lens, logs):
    write(logs / "node_8041-checksum", b"\0\0\0\x0bnode_8041_1" + bytes(7) + b"\1")
    [problem] = lens.ingest(write(logs / "node_8041_1", FORMATS["ifile"][:-40]).parent).problems
    assert "unfinished" in problem.reason
    assert set(stored(lens)["container"]) == {ONE}


def test_an_ifile_without_any_index_is_not_taken_for_text(lens, logs):
    [problem] = lens.ingest(write(logs / APPLICATION / "node", FORMATS["plain ifile"][:5000])).problems
    assert ("without its index" in problem.reason, lens.count()) == (True, 0)


def test_text_that_only_starts_like_an_ifile_is_text(lens, logs):
    assert (
        lens.ingest(write(logs / "app.log", "Ошибка при чтении файла данных, повтор\nnext\n".encode("cp1251"))).events
        == 2
    )


def test_an_unknown_compression_is_named(lens, logs):
    [problem] = lens.ingest(write(logs / "node", ifile(APPLICATION, LOGS, codec="brotli"))).problems
    assert ("unknown compression 'brotli'" in problem.reason, lens.count()) == (True, 0)


@pytest.mark.parametrize("pack", [zipped, tarred, lambda files: gzip.compress(tarred(files)), lambda files: zipped({"in.tar": tarred(files)})])  # fmt: skip
def test_an_archive_reads_like_its_folder(lens, logs, tmp_path, pack):
    for name, content in TREE.items():
        write(logs / name, content)
    archive = write(tmp_path / "shared with me", pack(TREE | {"__MACOSX/j-1/._a": b"\0\5\x16\7\0\2\0\0"}))
    assert lens.ingest(archive).problems == []
    assert comparable(lens) == comparable(ingested(tmp_path / "other", logs))
    assert stored(lens, "é")["path"][0].replace("/in.tar", "") == f"{archive}/j-1/steps/s-1/stderr"
    assert lens.ingest(archive).unchanged == 1


def test_a_selection_reaches_into_archives_and_the_rest_can_follow(lens, logs):
    write(logs / "logs.zip", zipped(TREE))
    assert lens.ingest(logs, include="steps/*/stderr").events == 1
    assert lens.ingest(logs).events > 4000


def test_one_bad_file_in_an_archive_loses_no_other(lens, logs):
    content = zipped({"a.log": numbered(500), "b.bin": bytes(range(32)) * 9, "../c.log": "fine"})
    archive = write(logs / "logs.zip", content[:200] + bytes(20) + content[220:])
    assert [path for path, _ in lens.ingest(archive).problems] == [f"{archive}/a.log", f"{archive}/b.bin"]
    assert stored(lens, "fine")["path"].to_list() == [f"{archive}/c.log"]
    assert lens.ingest(archive).problems[0].path == str(archive)


@pytest.mark.parametrize("end", [512, 1024, 1100])
def test_a_tar_cut_anywhere_is_named(lens, logs, end):
    assert lens.ingest(write(logs / "logs.tar", tarred({"a": b"one\n", "b": b"two\n"})[:end])).problems


def test_archives_within_archives_end(lens, logs):
    content = b"deep"
    for _ in range(9):
        content = zipped({"again": content})
    assert "deep" in lens.ingest(write(logs / "logs.zip", content)).problems[0].reason


def test_a_jar_is_not_unpacked(lens, logs):
    [problem] = lens.ingest(write(logs / "job", zipped({"META-INF/MANIFEST.MF": "Main-Class: a"}))).problems
    assert problem.reason.startswith("not text")
