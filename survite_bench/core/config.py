"""The base of every configuration: strict keys, and pydantic's errors as one `InputError`."""

import re
import tomllib
from pathlib import Path
from typing import Any

from pydantic import BaseModel, ConfigDict, ValidationError, model_validator

from survite_bench.core.errors import InputError, unknown

# pydantic gives a problem for each type that a value may have, and ends its place with that type's name.
_TYPE_NAME = re.compile(r"(constrained-)?(str|int|float|bool)|(literal|list|tuple)\[.*")


class Config(BaseModel):
    """An immutable set of settings that names the nearest key when given an unknown one."""

    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False, populate_by_name=True)

    def __init__(self, /, **settings: Any) -> None:
        try:
            super().__init__(**settings)
        except ValidationError as error:
            raise InputError(explain(error)) from None

    @model_validator(mode="before")
    @classmethod
    def _known_keys(cls, settings: Any) -> Any:
        if isinstance(settings, dict):
            keys = [field.alias or name for name, field in cls.model_fields.items()]
            for key in settings:
                if key not in keys and key not in cls.model_fields:
                    raise unknown("key", key, keys)
        return settings


def explain(error: ValidationError) -> str:
    """Say where the first problem is and what was given. Lists count from 1, as a reader does."""
    problem = error.errors()[0]
    where, wanted = problem["loc"], problem["msg"]
    if problem["type"] == "value_error":
        text = str(problem["ctx"]["error"])
    elif problem["type"] == "missing":
        text = "this key is required."
    else:
        if where and _TYPE_NAME.fullmatch(str(where[-1])):
            where = where[:-1]
            options = (
                each["msg"].partition(", unable")[0] for each in error.errors() if each["loc"][:-1] == where
            )
            wanted = " or ".join(dict.fromkeys(options)).replace(" or Input should be", " or")
        text = f"{wanted}, not {problem['input']!r}."
    place = " ".join(str(part + 1) if isinstance(part, int) else part for part in where)
    return f"{place}: {text}" if place else text


def read_toml(path: str | Path) -> dict[str, Any]:
    """Read a TOML file, which is UTF-8 by its specification."""
    try:
        return tomllib.loads(Path(path).read_text(encoding="utf-8-sig"))
    except OSError as error:
        raise InputError(f"Cannot read {path}: {error.strerror}.") from None
    except UnicodeDecodeError:
        raise InputError(f"{path} is not UTF-8 text, which TOML requires. Save it as UTF-8.") from None
    except (tomllib.TOMLDecodeError, RecursionError) as error:
        raise InputError(f"{path} is not valid TOML: {error}.") from None
