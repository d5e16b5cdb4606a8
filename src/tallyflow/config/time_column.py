"""Defines a dataset's `time`: the column that dates each row."""

import re
from typing import Annotated, Any, Literal

from pydantic import BeforeValidator, field_validator

from tallyflow.config.base import Model, Texts, mistake


class TimeColumn(Model):
    """The column that holds each row's date or timestamp. A bare name stands for `column`."""

    column: str
    """A value without an offset is in the job's time zone."""
    format: Texts | None = None
    """A strftime pattern such as `%d/%m/%Y`, `iso` (default), `unix`, `unix_ms` or `unix_us`; or a list, tried in order."""
    repeated_hour: Literal["first", "second"] | None = None
    """Which hour a value without an offset means when clocks go back; asked only where it matters, as for `every: hour`."""

    @field_validator("format")
    @classmethod
    def _unambiguous(cls, patterns: list[str] | None) -> list[str] | None:
        by_shape: dict[str, str] = {}
        for pattern in patterns or ():
            plain = re.sub(r"%[-_0]?([dm])", r"%\1", pattern.replace("%e", "%d"))
            shape = (
                "unix" if re.fullmatch(r"%s|unix(_[mu]s)?", plain) else re.sub("%[dm]", "%n", plain)
            )
            other = by_shape.setdefault(shape.replace("%y", "%Y"), plain)
            if other.replace("%y", "%Y") != plain.replace("%y", "%Y"):
                raise mistake(
                    f"{other!r} and {pattern!r} would read the same value in two ways. Keep one, or "
                    "put the files in two datasets."
                )
        return patterns


def _spelt_out(given: Any) -> Any:
    return {"column": given} if isinstance(given, str) else given


ShortTimeColumn = Annotated[
    TimeColumn | None, BeforeValidator(_spelt_out, json_schema_input_type=str | TimeColumn)
]
