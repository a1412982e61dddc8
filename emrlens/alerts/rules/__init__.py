"""The kinds of rule.

base        what the engine gives a rule and asks of it
failed_runs, failed_attempts, stack_traces, slow_steps, usage_caps    the built-in ones
run_warnings  what failed_attempts and stack_traces share: yielding to the alert of a failed run
queries     what users' rules share: groups, examples and `windows`
excess      any match, above, and spike
shortfall   below, and silence, with `clocks` for logs whose stamps are in another zone
novelty     new value
"""

import sqlite3
from collections.abc import Mapping

from emrlens.alerts.book import Book
from emrlens.alerts.memory import Memory
from emrlens.alerts.rules.base import Rule
from emrlens.alerts.rules.excess import Excess
from emrlens.alerts.rules.failed_attempts import FailedAttempts
from emrlens.alerts.rules.failed_runs import FailedRuns
from emrlens.alerts.rules.novelty import Novelty
from emrlens.alerts.rules.shortfall import Shortfall, Silence
from emrlens.alerts.rules.slow_steps import SlowSteps
from emrlens.alerts.rules.stack_traces import StackTraces
from emrlens.alerts.rules.usage_caps import UsageCaps
from emrlens.settings import BUILT_IN_RULES, Settings
from emrlens.settings import Rule as Written

_BUILT_IN: Mapping[str, type[Rule]] = dict(
    zip(BUILT_IN_RULES, (FailedRuns, FailedAttempts, StackTraces, SlowSteps, UsageCaps), strict=True)
)


def rules_of(settings: Settings, sql: sqlite3.Connection) -> list[Rule]:
    """Those that are enabled, the built-in ones first."""
    written = {name: Written.model_validate({"name": name}) for name in BUILT_IN_RULES}
    written |= {rule.name: rule for rule in settings.rules}
    rules = []
    for rule in (it for it in written.values() if it.enabled and settings.has_use_for(it.name)):
        kind = _BUILT_IN.get(rule.name) or _kind_of(rule)
        notifiers = {name: settings.notify[name].resolved for name in settings.notifiers_of(rule.name)}
        book = Book(sql, rule.name, rule.severity or kind.severity, notifiers, rule.most or kind.most)
        rules.append(kind(rule, settings, Memory(sql, rule.name), book))
    return rules


def _kind_of(rule: Written) -> type[Rule]:
    return Novelty if rule.new else Silence if rule.silence else Shortfall if rule.below else Excess
