"""Holds what all config models share."""

import unicodedata
from functools import lru_cache
from typing import Annotated, Any

from pydantic import AfterValidator, BaseModel, BeforeValidator, ConfigDict, model_validator
from pydantic_core import PydanticCustomError

from tallyflow.errors import nearest


@lru_cache(maxsize=1 << 12)
def normalize_name(name: str) -> str:
    """Return the form in which column names are compared."""
    return unicodedata.normalize("NFC", name).strip().casefold()


def mistake(text: str, *place: str) -> PydanticCustomError:
    """Return a config error at `place`, below the model that raises it."""
    return PydanticCustomError("mistake", "{text}", {"text": text, "place": place})


def as_list(value: Any) -> Any:
    return value if isinstance(value, list) else [value]


def distinct_names(names: list[str]) -> list[str]:
    """Return the column names, or refuse an empty or repeated one."""
    seen: set[str] = set()
    for name in names:
        if not normalize_name(name):
            raise mistake("a column name is empty.")
        if normalize_name(name) in seen:
            raise mistake(f"{name!r} is listed twice.")
        seen.add(normalize_name(name))
    return names


Texts = Annotated[list[str], BeforeValidator(as_list, json_schema_input_type=str | list[str])]
ColumnNames = Annotated[Texts, AfterValidator(distinct_names)]


class Model(BaseModel):
    """Is the base of all config models: frozen, and without unknown keys."""

    model_config = ConfigDict(extra="forbid", defer_build=True, frozen=True)

    @model_validator(mode="before")
    @classmethod
    def _known_keys(cls, given: Any) -> Any:
        if isinstance(given, dict):
            valid = [field.alias or name for name, field in cls.model_fields.items()]
            for key in given:
                if key not in valid:
                    raise mistake(f"unknown key. {nearest(str(key), valid)}", str(key))
        return given
