from datetime import UTC, datetime

import pytest
from helpers import append, configure, eventually, request, run, write
from rule_bench import told

from emrlens import EmrlensError

USAGE = {"account": "^/([^/]+)/", "plans": {"small": "1000B"}, "accounts": "accounts.csv"}


def test_an_account_hears_once_of_each_threshold_across_restarts(daemon, lens, logs, mailbox):
    write(
        daemon.home / "accounts.csv",
        "\ufeffAccount, Plan ,EMAIL,note\r\n\r\nacme,Small,ops@acme.example,x\r\nbolt,small,it@bolt.example\r\n",
    )

    def serve(size, mails):
        before = lens.count()
        append(logs / "a.log", request("/acme/a", size, f"{datetime.now(UTC):%FT%T}"))
        eventually(lambda: lens.count() > before and len(mailbox.messages) >= mails)

    def stop_and_send_the_rest():
        daemon.stop()
        assert run("daemon", "--once").returncode == 0

    daemon.start(sources=[logs], usage=USAGE, notify={"mail": mailbox.settings})
    serve(799, 0), serve(1, 2)
    daemon.stop(), daemon.start()
    serve(100, 2)
    stop_and_send_the_rest()
    assert len(mailbox.messages) == 2
    daemon.start()
    serve(100, 4)
    daemon.stop(), daemon.start()
    serve(5000, 4)
    stop_and_send_the_rest()
    own = [message for message in mailbox.messages if message["To"] == "ops@acme.example"]
    assert [message["Subject"].split(" of ")[0] for message in own] == ["acme has used 80%", "acme has used 100%"]
    assert sorted(mailbox.recipients) == ["data@example.com"] * 2 + ["ops@acme.example"] * 2
    assert "emrlens" not in own[0].get_body(["plain"]).get_content()


def test_each_month_counts_apart_and_late_logs_fill_the_last(watch):
    watch.start(settings={"usage": USAGE | {"accounts": {"acme": {"cap": "1KiB"}}}})
    assert watch.arrive(request(size=5000, time="2025-01-10") + request(size=900, time="2025-02-10"), live=False) == []
    assert told(watch.arrive(request(size=820, time="2025-03-10")) + watch.after(60), "title") == [
        "acme has reached 80% of its cap for March 2025: 820 B of 1.00 KiB"
    ]
    [late] = watch.arrive(request(size=124, time="2025-02-28")) + watch.after(60)
    assert "100% of its cap for February" in late["title"]


@pytest.mark.parametrize(
    ("content", "said"),
    [("Our customers\naccount,plan\n", "names of its columns"), ("account;plan\na;smal\n", "Did you mean small"), ("account,cap\na,5\n", "not a size"), ("account,plan\na,small\na,\n", "a is there twice")],
)  # fmt: skip
def test_mistakes_in_the_accounts(lens, content, said):
    configure(lens, usage=USAGE)
    write(lens.home / "accounts.csv", content)
    with pytest.raises(EmrlensError, match=said):
        lens.usage()
