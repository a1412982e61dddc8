"""The daemon's intake and engine in the test's own process, under a clock that the test moves."""

import json
from contextlib import ExitStack

from helpers import append, at, stamp

from emrlens.alerts import state
from emrlens.alerts.engine import Engine
from emrlens.alerts.rules.base import Turn
from emrlens.diagnose.catalogue import Catalogue
from emrlens.dialects import Dialects
from emrlens.ingest.following.intake import Intake
from emrlens.ingest.run import Options
from emrlens.settings import Settings
from emrlens.sources.aws import Aws
from emrlens.sources.listing import list_files
from emrlens.sources.selection import Selection


class RuleBench(ExitStack):
    def __init__(self, lens, logs):
        super().__init__()
        self.lens, self.logs, self.now = lens, logs, at("2025-03-10T12:00").timestamp()
        self.arrived_after = float("-inf")  # A test that sets this says that lines are read as they are written.
        self._intake, self._taken = Intake(lens.store, lambda: None), 0
        self.sql = self.enter_context(state.opened(lens.state_folder))

    def start(self, *rules, settings=(), **alerts):
        """Again, it is a restart."""
        settings = dict(settings) | {
            "rules": list(rules),
            "alerts": alerts,
            "notify": {"hook": {"webhook": "http://127.0.0.1/"}},
        }
        with self.lens.store.reading() as snapshot:
            self.engine = Engine(Settings.model_validate(settings), self.sql, snapshot.sequence, self.now)

    def lines(self, *messages, ago=0, level="INFO"):
        return "".join(f"{stamp(self.now - ago)} {level} [main] app.Job: {message}\n" for message in messages)

    def arrive(self, files, *, live=True, unchanged_until=None):
        """Appends to files, ingests them, and returns the notices that follow at once."""
        for name, text in ({"app.log": files} if isinstance(files, str) else files).items():
            append(self.logs / name, text)
        options = Options(Dialects(), 1, Selection(), Aws(), live, unchanged_until=unchanged_until)
        self._intake.take(list(list_files([str(self.logs)])), options)
        return self.after(0)

    def after(self, seconds):
        end = self.now + seconds
        with self.lens.store.reading() as snapshot:
            turn = Turn(snapshot, Catalogue(), self.now, arrived_after=self.arrived_after)
            while not self.engine.catch_up(turn):
                pass
            while (due := self.engine.next_due()) <= end:
                turn.now = max(turn.now, due)
                self.engine.wake(turn)
        self.now = end
        self.engine.tidy(end)
        assert self.engine.errors == {}
        rows = self.sql.execute("SELECT number, notice FROM outbox WHERE number > ?", [self._taken]).fetchall()
        self._taken = max([self._taken, *(number for number, _ in rows)])
        return [json.loads(notice) for _, notice in rows]


def told(notices, *keys):
    return [tuple(notice[key] for key in keys) if len(keys) > 1 else notice[keys[0]] for notice in notices]
