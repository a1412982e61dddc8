"""The file that describes one job, what goes wrong while it runs, and what a right diagnosis says."""

import hashlib
import tomllib
from base64 import b32encode
from pathlib import Path
from typing import Any, Literal

from pydantic import BaseModel, ConfigDict

FOLDER = Path(__file__).with_name("scenarios")


class Truth(BaseModel, extra="forbid"):
    """These become the case's expected.json. docs/lab.md explains them."""

    outcome: Literal["failed", "succeeded", "unfinished"]
    cause_contains: list[str] | None = None
    category: str | None = None
    true_fix: str | None = None
    advice_has: list[str] | None = None
    retry: Literal["yes", "no", "check-first"] | None = None
    warns_of: list[str] | None = None
    never_warns_of: list[str] | None = None


class Fault(BaseModel):
    """`kind` names a function of faults.py, and the other keys are its arguments."""

    model_config = ConfigDict(extra="allow")

    kind: str
    when: str | None = None  # It happens once a log matches this regex, or else before the step starts.

    @property
    def arguments(self) -> dict[str, Any]:
        return self.model_extra or {}


class Scenario(BaseModel, extra="forbid"):
    name: str
    about: str
    uses: list[str] = []  # These are tables of software.toml, and services.
    files: dict[str, str] = {}  # They join those of jobs/ in the step's folder.
    inputs: dict[str, str] = {}  # Each is a path in HDFS or S3, with the shell command that prints its content.
    before: str | None = None  # This shell script prepares the run. Its logs are not recorded.
    step: str
    faults: list[Fault] = []
    shows: str | None = None  # The logs must match this regex, which proves that the trouble was real.
    stop_after: int | None = None  # The logs of an unfinished run are taken after this many seconds.
    check: str | None = None  # After a rerun, this shell script exits 0 if the data is right, and 3 if it is not.
    truth: Truth

    @property
    def cluster_id(self) -> str:
        return f"j-{self._digest[:13]}"

    @property
    def step_id(self) -> str:
        return f"s-{self._digest[13:26]}"

    @property
    def _digest(self) -> str:
        return b32encode(hashlib.sha256(self.name.encode()).digest()).decode()


def load_scenarios(pattern: str = "*") -> list[Scenario]:
    paths = sorted(FOLDER.glob(f"{pattern}.toml"))
    return [Scenario(name=path.stem, **tomllib.loads(path.read_text())) for path in paths]
