"""From a failed run down to the line that says why: by structure first, so that no cause needs to be known."""

import re
from collections.abc import Sequence
from dataclasses import replace

from emrlens.diagnose import signals
from emrlens.diagnose.applications import MOST_CONTAINERS, Application
from emrlens.diagnose.attempts import Attempt
from emrlens.diagnose.catalogue import Catalogue
from emrlens.diagnose.endings import ending, fatal_lines, last_complaint
from emrlens.diagnose.evidence import Evidence, Line, Log, found, last, stated
from emrlens.diagnose.executors import lost_executors
from emrlens.diagnose.nodes import HOST, Nodes
from emrlens.diagnose.outcomes import verdict_by
from emrlens.diagnose.statements import Finding, Role, best, cite, commonest, statement
from emrlens.diagnose.subjects import Subject
from emrlens.events import CONTAINER_ID

_LAST_ATTEMPTS = 4
_CLIENTS_COPY = signals.Signal(r"\A(?:Error: |AttemptID:|Container \[pid|Task attempt_|java\.lang\.)", is_fetched=False)


class Reasoning:
    def __init__(self, subject: Subject, evidence: Evidence, nodes: Nodes, catalogue: Catalogue) -> None:
        self._subject, self._evidence, self._nodes, self._catalogue = subject, evidence, nodes, catalogue
        self._own = [line for line in subject.lines if line.log.name != "controller"]

    def root_cause(self) -> Finding | None:
        subject, catalogue = self._subject, self._catalogue
        application = self._failed_application()
        kill = last([*subject.lines, *application.lines], signals.KILLED)
        if kill and not self._failed_before(application, kill[0]):
            return replace(statement(kill[0], catalogue), role=Role.CAUSE)
        own = best(ending(lines, catalogue) for lines in (self._own, subject.session))
        if own and own.line in subject.session and not subject.is_session_sure:
            own = replace(own, is_sure=False)
        deeper = self._of_spark(application) if application.is_spark else self._of_tasks(application)
        # The client of a failed application only repeats what it was told, so in a tie the application is believed.
        has_last_word = deeper and (
            (deeper.is_settled and application.verdict[0] == "failed") or not (own and own.is_settled)
        )
        finding = (
            deeper
            if has_last_word and deeper and deeper.is_settled
            else best([deeper, own] if has_last_word else [own])
        )
        controller = [line for line in subject.lines if line.log.name == "controller" and line.exception]
        finding = best([finding, *(statement(line, catalogue) for line in controller)])
        if not (finding and finding.is_settled) or finding.category == "node-lost":
            finding = self._by_nodes(finding, application)
        return finding and self._with_gap(finding, application)

    def _failed_application(self) -> Application:
        """The last that failed, else the last unless it is known to have succeeded, else the process itself."""
        applications = self._subject.applications
        failed = next((it for it in reversed(applications) if it.verdict[0] == "failed"), None)
        for application in [failed] if failed else applications[-1:]:
            if failed or application.is_spark or application.verdict[0] != "succeeded":
                return application
        unnamed = Application("", self._evidence)
        unnamed.client = [] if applications else self._own
        return unnamed

    @staticmethod
    def _failed_before(application: Application, kill: Line) -> bool:
        """Hive and Pig kill a job that has failed, to be sure."""
        named = last(application.lines, signals.FAILED_TASK)
        return bool(named and not application.is_spark and named[0].time <= kill.time)

    def _of_tasks(self, application: Application) -> Finding | None:
        attempts = application.attempts.of_failed_task()[-_LAST_ATTEMPTS:]
        self._evidence.read([log for attempt in attempts for log in application.logs_of(attempt)])
        finding = commonest(self._of_attempt(application, attempt) for attempt in attempts)
        named = last(application.lines, signals.FAILED_TASK)
        if not (finding and finding.is_settled) and not any(map(application.logs_of, attempts)):
            finding = best([finding, self._of_any_worker(application)])
        if not (finding and finding.rank >= 3):
            copies = [statement(line, self._catalogue) for line, _ in found(application.client, _CLIENTS_COPY)]
            masters = [ending(lines, self._catalogue) for lines in (*application.masters, application.history)]
            finding = best([finding, commonest(copies[-_LAST_ATTEMPTS:]), *masters])
        return finding and finding.after(named and cite(named[0], named[1].start()))

    def _of_attempt(self, application: Application, attempt: Attempt) -> Finding | None:
        """What ended it, by its master's report and its own logs. A timeout or a kill is known only to the master."""
        told = best(statement(line, self._catalogue) for line in attempt.lines)
        lines = self._evidence.read(application.logs_of(attempt))
        own = self._of_worker(lines)
        if told and told.is_settled and not (own and own.is_settled and own.key == told.key):
            finding: Finding | None = told if told.is_specific or not (own and own.is_specific and own.is_sure) else own
        else:
            finding = best([own and own.after(told), told])
        read = last(lines, signals.INPUT)
        return finding and replace(finding, facts=finding.facts | ({"split": stated(read[1])[0]} if read else {}))

    def _of_worker(self, lines: list[Line]) -> Finding | None:
        """Where the task only says that its script died or its work failed, what was said before that is the cause."""
        fatal = best(statement(line, self._catalogue) for line in fatal_lines(lines))
        if not fatal or fatal.role == Role.WRAPPER:
            earlier = [
                line
                for line in lines
                if not (fatal and line.log == fatal.line.log and line.number >= fatal.line.number)
            ]
            if (complaint := last_complaint(earlier, self._catalogue)) and complaint.role == Role.CAUSE:
                is_sure = bool(fatal) and bool(complaint.known or complaint.exception)
                return replace(complaint, is_sure=is_sure or complaint.is_sure).after(fatal)
        return fatal

    def _of_any_worker(self, application: Application) -> Finding | None:
        done = {attempt.task for attempt in application.attempts.values() if attempt.status == "SUCCEEDED"}
        retried = {it.container or it.id for it in application.attempts.values() if it.task in done}
        workers: list[list[Log]] = [logs for name, logs in application.workers.items() if name not in retried]
        self._evidence.read([log for logs in workers[-MOST_CONTAINERS:] for log in logs])
        streams = (self._evidence.read(logs) for logs in workers[-MOST_CONTAINERS:])
        return commonest(self._of_worker(lines) for lines in streams if not last(lines, signals.ATTEMPT_DONE))

    def _of_spark(self, application: Application) -> Finding | None:
        """YARN's retry hides the cause: the second driver often fails on what the first one left behind."""
        drivers = [
            lines
            for lines in application.masters
            if not last(lines, signals.DRIVER_LEFT) or last(lines, signals.SPARK_DRIVER)
        ]
        is_client_mode = bool(last(application.client, signals.SPARK_DRIVER))
        drivers = [application.client] if is_client_mode else drivers
        drivers = drivers or [[line for line in application.history if not line.record] or application.client]
        findings = [it for lines in drivers if (it := self._of_driver(application, lines))]
        lasting = [it for it in findings if it.is_settled and it.category != "node-lost"]
        if lasting and (lasting[0] is findings[0] or lasting[0].category != "output-exists"):
            return lasting[0]
        told = None if is_client_mode else ending(application.client, self._catalogue)
        if told and told.category == "output-exists" and len(drivers) > 1:
            told = None
        return best([*findings[:1], told])

    def _of_driver(self, application: Application, lines: Sequence[Line]) -> Finding | None:
        catalogue = self._catalogue
        finding = ending(lines, catalogue)
        if finding and finding.is_settled and not finding.is_bare:
            return finding
        ends = [
            line
            for line in application.history
            if line.record and line.record["record"] in ("JobEnd", "SQLExecutionEnd")
        ]
        aborted = [line for line, _ in found(lines, signals.STAGE_FAILED)][-1:] + [
            line for line in ends[-1:] if line.text
        ]
        has_failed_job = verdict_by(lines, signals.SPARK_JOB_END)[0] == "failed" or (ends and ends[-1].text)
        if has_failed_job or (finding and "Job aborted" in finding.line.text):
            attempts = application.attempts.of_failed_task()[-_LAST_ATTEMPTS:]
            of_task = commonest(statement(line, catalogue) for attempt in attempts for line in attempt.lines)
            found_lower = best([*(statement(line, catalogue) for line in aborted), of_task])
            if found_lower and (not finding or found_lower.rank > finding.rank):
                finding = found_lower.after(finding)
        if finding and finding.role == Role.LOSS:
            loss = lost_executors(application, [*lines, *application.history], self._evidence, catalogue)
            return loss.after(finding) if loss and loss.rank >= finding.rank else finding
        if not (finding and finding.is_settled) and (has_failed_job or not lines):
            return best([finding, self._of_any_executor(application)])
        return finding

    def _of_any_executor(self, application: Application) -> Finding | None:
        logs = [log for logs in list(application.workers.values())[:MOST_CONTAINERS] for log in logs]
        failures = [line for line, _ in found(self._evidence.read(logs), signals.LOST_TASK) if not line.noise]
        finding = commonest(statement(line, self._catalogue) for line in failures[-200:])
        return finding and replace(finding, is_sure=len(failures) > 1)

    def _by_nodes(self, finding: Finding | None, application: Application) -> Finding | None:
        """A container that was killed or lost leaves no word of why. Its node may."""
        span, catalogue = self._subject.span, self._catalogue
        of_application = [line for line in self._nodes.managers(span) if application.id and application.id in line.text]
        if kill := last(of_application, signals.KILLED):
            return replace(statement(kill[0], catalogue), role=Role.CAUSE).after(finding)
        if finding and (finding.role == Role.LOSS or finding.category == "node-lost"):
            lost = [line.text[:2000] for line, _ in found(application.lines, signals.EXECUTOR_LOST)][-20:]
            text = "\n".join([finding.line.text, *lost])
            hosts, containers = set(HOST.findall(text)), set(re.findall(CONTAINER_ID, text))
            deeper = self._nodes.about(hosts, containers, span, catalogue)
            if deeper and finding.category == deeper.category:
                return replace(finding, trail=(*finding.trail, deeper.links()[-1]))
            if deeper := deeper or self._nodes.kernel_kill(sorted(hosts), span, catalogue):
                return deeper.after(finding)
            return finding
        masters = {
            log.origin.container
            for log in application.logs
            if log.origin.container and log.origin.container.endswith("_000001")
        }
        told = (statement(line, catalogue) for line, _ in found(of_application, signals.NODE_TROUBLE))
        deeper = best([*told, self._nodes.about((), masters, span, catalogue) if masters else None])
        return deeper.after(finding) if deeper and deeper.is_specific else finding

    def _with_gap(self, finding: Finding, application: Application) -> Finding:
        """Names the log that would have the rest, if the line found is not the whole story."""
        if finding.category == "node-lost" and not self._nodes.has_logs_of_yarn():
            return replace(finding, missing="the ResourceManager's log, which says whether the node had a full disk")
        if finding.is_settled:
            return finding
        if finding.role == Role.LOSS:
            missing = "the lost container's stdout and its node's NodeManager log; a node that is lost uploads nothing"
        elif application.is_spark and not last(application.client, signals.SPARK_DRIVER):
            missing = f"the driver's stdout and stderr, under containers/{application.id or 'APPLICATION'}/*_000001/"
        elif application.id and not application.is_spark:
            missing = f"the failed attempt's stderr and syslog, under containers/{application.id}/"
        else:
            missing = "the process's own stdout and stderr, to their end"
        return replace(finding, missing=missing)
