import pytest
from helpers import events_of, store_bytes, texts, write

from emrlens.parsers.secrets import MASK, RULES

KEY = "qZxWvUtSrQpOnMlK/JiHgFeDcBaZyXwVuTs+RqPo"
TOKEN = "IQoJb3JpZ2luX2VjqZxWvUtSrQpOnMlK//JiHg+Fe=="
LINES = [
    *(rule.sample for rule in RULES[:-1]),
    "export AWS_SECRET_ACCESS_KEY=SECRET",
    'aws_session_token = "SECRET"',
    '{"SecretAccessKey": "SECRET", "Expiration": "soon"}',
    '{"msg":"options {\\"password\\":\\"SECRET\\"}"}',
    "s3n://AKIAIOSFODNN7EXAMPLE:SECRET@bucket/key",
    "https://b.s3.amazonaws.com/k?AWSAccessKeyId=AKIAIOSFODNN7EXAMPLE&Signature=SECRET&Expires=1",
    "https://b.s3.amazonaws.com/k?X-Amz-Security-Token=SECRET&X-Amz-Date=1",
    "java -Djavax.net.ssl.keyStorePassword=SECRET -jar a.jar",
    "jdbc:sqlserver://db;user=etl;password=SECRET",
    "spark.conf.set('fs.s3a.secret.key', 'SECRET')",
    "(spark.hadoop.fs.s3a.secret.key,SECRET)",
    "Map(user -> etl, password -> SECRET)",
    "PGPASSWORD=SECRET psql",
    "\x1b[36mpassword\x1b[0m=SECRET",
    "\x1b[36mpassword\x1b[0m=\x1b[35mSECRET",
    '{\x1b[34;1m"password"\x1b[0m: \x1b[32m"SECRET"\x1b[0m}',
    "db.\x1b[01;31m\x1b[Kpassword\x1b[m\x1b[K=SECRET",
    "mysql -u etl -pSECRET shop",
    "CREATE USER etl IDENTIFIED BY 'SECRET'",
]


@pytest.mark.parametrize("line", LINES)
def test_only_the_secret_is_masked(line):
    assert [event["text"] for event in events_of(line.replace("SECRET", KEY).replace(f"AWS_{KEY}", "AWS_SECRET") + "\n")] == [line.replace("SECRET", MASK).replace(f"AWS_{MASK}", "AWS_SECRET")]  # fmt: skip


def test_a_session_token_needs_no_name():
    assert [event["text"] for event in events_of(RULES[-1].sample.replace("SECRET", TOKEN) + "\n")] == [RULES[-1].sample.replace("SECRET", MASK)]  # fmt: skip


@pytest.mark.parametrize(
    "line",
    [
        "hdfs://ip-10-0-0-1:8020/user/me@EXAMPLE.COM/data",
        "spark://CoarseGrainedScheduler@10.0.0.1:4040",
        "password=null secret.key=${SECRET_KEY} password: *********(redacted)",
        "Kind: YARN_AM_RM_TOKEN, Service: 10.0.0.1:8030",
        "Invalid password for user etl",
        "MOUNTS=/etc/passwd:/etc/passwd,/usr/lib:/usr/lib",
        "PWD=/mnt/var/lib/hadoop",
    ],
)
def test_text_that_only_resembles_a_secret_is_kept(line):
    assert [event["text"] for event in events_of(line + "\n")] == [line]


@pytest.mark.parametrize("line", [line for line in LINES if "AWS_SECRET" not in line])
@pytest.mark.every_store("embedded", "in-files")
def test_a_secret_cut_off_by_the_end_of_the_file_is_never_stored(lens, logs, line):
    whole = line.replace("SECRET", KEY) + "\n"
    for content in (whole[: whole.index(KEY) + 12], whole):
        lens.ingest(write(logs / "app.log", content))
    assert texts(lens) == [line.replace("SECRET", MASK)]
    assert KEY[:8].encode() not in store_bytes(lens)


@pytest.mark.every_store("embedded", "in-files")
def test_the_digits_of_a_secret_are_not_stored_either(lens, logs):
    lens.ingest(write(logs / "app.log", "password=73915528460173\nport=82604417395521\n"))
    assert b"82604417395521" in store_bytes(lens)
    assert b"73915528460173" not in store_bytes(lens)


@pytest.mark.parametrize("line", [line for line in LINES if "AWS_SECRET" not in line])
def test_hard_spaces_hide_no_secret_and_are_kept(line):
    pasted = line.replace(" ", "\xa0")
    assert [it["text"] for it in events_of(pasted.replace("SECRET", KEY))] == [pasted.replace("SECRET", MASK)]
