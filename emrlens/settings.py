"""The settings file, emrlens.yaml."""

import re
from pathlib import Path
from typing import Literal

import polars as pl
import yaml
from pydantic import BaseModel, ConfigDict, ValidationError, field_validator

from emrlens.exceptions import EmrlensError

Category = Literal[
    "user-code", "query", "memory", "disk", "permissions", "input-missing", "output-exists", "dependency", "data",
    "throttling", "node-lost", "network", "timeout", "configuration", "bootstrap", "cancelled", "unknown",
]  # fmt: skip


class OwnCause(BaseModel):
    model_config = ConfigDict(extra="forbid")
    name: str
    signature: str
    category: Category = "unknown"
    meaning: str
    fix: str

    @field_validator("signature")
    @classmethod
    def _is_regex(cls, signature: str) -> str:
        try:
            re.compile(signature)
            pl.Series([""]).str.contains(f"(?:{signature})")
        except (re.error, pl.exceptions.PolarsError) as error:
            raise ValueError(f"not a regex that can be used: {str(error).splitlines()[-1]}") from None
        return signature


class Settings(BaseModel):
    model_config = ConfigDict(extra="forbid")
    causes: list[OwnCause] = []


def read_settings(path: Path) -> Settings:
    try:
        return Settings.model_validate(yaml.safe_load(path.read_bytes()) or {})
    except (OSError, yaml.YAMLError) as error:
        raise EmrlensError(f"{path} cannot be read: {error}") from None
    except ValidationError as error:
        faults = (f"{path}: {'.'.join(map(str, fault['loc']))}: {fault['msg']}" for fault in error.errors())
        raise EmrlensError("\n".join(faults)) from None
