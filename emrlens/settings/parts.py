"""What the sections of the settings share."""

import os
import re
from collections.abc import Callable
from contextlib import suppress
from difflib import get_close_matches
from functools import partial
from pathlib import Path
from typing import Annotated, Any, TypeVar, get_args

from pydantic import (
    AfterValidator,
    BaseModel,
    BeforeValidator,
    ByteSize,
    Field,
    TypeAdapter,
    ValidationError,
    ValidationInfo,
    WrapValidator,
    model_validator,
)

from emrlens.exceptions import EmrlensError, QueryError
from emrlens.query.moments import parse_duration, zone_named
from emrlens.query.numbers import EXACT_IN_A_FLOAT
from emrlens.query.quantities import parse_quantity
from emrlens.query.values import groups_of


def checked(convert: Any) -> Any:
    def checked(value: Any) -> Any:
        try:
            return convert(value)
        except EmrlensError as error:
            raise ValueError(str(error)) from None

    return checked


def nearest(name: object, valid: Any, what: str) -> str:
    close = get_close_matches(str(name).lower(), valid := list(valid), 1, 0.5)
    advice = f"Did you mean {close[0]}?" if close else f"Use {', '.join(valid)}." if valid else "There are none."
    return f"{name} is not {what}. {advice}"


def one_of(choices: Any, what: str) -> BeforeValidator:
    def choice(value: object) -> str:
        if str(value).lower() not in get_args(choices):
            raise ValueError(nearest(value, get_args(choices), what))
        return str(value).lower()

    return BeforeValidator(choice)


def short_for(key: str) -> BeforeValidator:
    """Lets a text stand for a section that has only this key."""
    return BeforeValidator(lambda given: {key: given} if isinstance(given, str) else given)


def parse_size(written: object) -> int:
    """A GB is 10^9 bytes and a GiB 2^30. A bare number is refused, since a forgotten unit would empty the store."""
    with suppress(ValidationError):
        if str(written).lower().endswith("b") and (size := TypeAdapter(ByteSize).validate_python(written)):
            return int(size)
    raise EmrlensError(f"{written} is not a size. Write 500MB or 20GiB.")


def _regex(written: str) -> str:
    """It must be valid by itself, and as a part of a longer one."""
    try:
        for regex in (written, f"(?:{written})"):
            groups_of(regex)
    except QueryError as error:
        raise ValueError(f"not a regex that can be used: {error.reason.removeprefix('bad regex: ')}") from None
    return written


def _amount(written: object, as_float: Callable[[object], float]) -> float:
    """Keeps a whole number exact where a float would round it."""
    number = written
    if isinstance(written, str):
        with suppress(QueryError):
            number = parse_quantity(written, "a threshold", None)
    return (
        number
        if isinstance(number, int) and number >= EXACT_IN_A_FLOAT
        else as_float(written if number is None else number)
    )


_IN_SECONDS = BeforeValidator(checked(lambda text: parse_duration(str(text))))
AS_LIST = BeforeValidator(lambda value: [value] if isinstance(value, str) else value)
Delay = Annotated[float, _IN_SECONDS]
Duration = Annotated[float, Field(gt=0), _IN_SECONDS]
Size = Annotated[int, BeforeValidator(checked(parse_size))]
Amount = Annotated[float, WrapValidator(_amount)]
Zone = Annotated[str, AfterValidator(checked(zone_named))]
Regex = Annotated[str, AfterValidator(_regex)]
Text = Annotated[str, BeforeValidator(lambda value: str(value) if isinstance(value, int | float) else value)]
Names = Annotated[list[str], AS_LIST]


class Section(BaseModel):
    @model_validator(mode="before")
    @classmethod
    def _has_known_keys(cls, given: Any) -> Any:
        """A key without a value is as if left out."""
        if not isinstance(given, dict):
            raise ValueError("this must be keys with values")
        keys = [field.alias or name for name, field in cls.model_fields.items()]
        if unknown := [key for key in given if key not in keys]:
            raise ValueError(" ".join(nearest(key, keys, "a key") for key in unknown))
        return {key: value for key, value in given.items() if value is not None}


def beside_the_file(path: str, info: ValidationInfo) -> str:
    return os.path.abspath(Path(info.context or ".") / os.path.expanduser(path))


_Kind = TypeVar("_Kind", bound=Section)
_VARIABLE = re.compile(r"\$\{(\w+)\}")


def from_environment(settings: _Kind) -> _Kind:
    def value_of(key: str, variable: re.Match[str]) -> str:
        if not (value := os.environ.get(variable[1], "").strip()):
            raise EmrlensError(f"{key}: {variable[1]} is not set in the environment")
        return value

    def filled(key: str, value: Any) -> Any:
        if isinstance(value, list):
            return [filled(key, it) for it in value]
        return _VARIABLE.sub(partial(value_of, key), value) if isinstance(value, str) else value

    return settings.model_copy(update={key: filled(key, value) for key, value in settings})


def faults_in(error: ValidationError) -> list[str]:
    faults = ((".".join(map(str, it["loc"])), it["msg"].removeprefix("Value error, ")) for it in error.errors())
    return [": ".join(filter(None, fault)) for fault in faults]
