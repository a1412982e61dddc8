"""What the rules that warn of trouble inside a run share, so that one failure is one alert."""

import json
from typing import ClassVar

from emrlens.alerts.messages import Message
from emrlens.alerts.rules.base import WAITING, Rule, Turn

_COVERED_SECONDS = 3600


class RunWarning(Rule):
    """A warning waits a while for its run to fail. If the run does, that alert is the only one."""

    yields_to: ClassVar[tuple[str, ...]]  # These rules' alerts say more about the same trouble.

    def is_covered(self, warning: Message, turn: Turn) -> bool:
        """Returns whether one of those rules has raised an alert about the same run or the same error."""
        cluster, application = warning.labels["cluster"], warning.labels["application"]
        step = warning.labels["step"] or (application and turn.snapshot.step_of(application, cluster))
        error = (warning.labels.get("exception") or "").rpartition(".")[2] or str(warning.text)
        return any(
            (step and other.labels.get("step") == step)
            or (application and other.labels.get("application") == application)
            or (other.path == warning.path and error in str(other.text))
            for rule in self._covering_rules
            for other in self.book.messages_since(turn.now - _COVERED_SECONDS, rule)
            if other.labels.get("cluster") == cluster
        )

    def hold_until(self, warning: Message, since: float, turn: Turn) -> float | None:
        """Returns when to look at a warning again, or None if it is to be sent now."""
        if turn.is_last or not self._covering_rules:
            return None
        wait = self.timing.wait(warning.path or "")
        hold = self.timing.settings.hold if warning.labels["step"] or warning.labels["application"] else 0
        if hold and turn.now < since + wait + hold:
            return since + wait + hold
        is_other_alert_coming = any(
            json.loads(key.removeprefix(WAITING))[0] == warning.labels["cluster"]
            for rule in self._covering_rules
            for key in self.memory.starting_with(WAITING, rule)
        )
        return turn.now + max(1, wait / 10) if is_other_alert_coming and turn.now < since + hold + 2 * wait else None

    @property
    def _covering_rules(self) -> list[str]:
        """Those of `yields_to` that are on, and that reach every notifier of this rule."""
        off = {rule.name for rule in self.settings.rules if not rule.enabled}
        own = set(self.settings.notifiers_of(self.name))
        return [rule for rule in self.yields_to if rule not in off and own <= set(self.settings.notifiers_of(rule))]
