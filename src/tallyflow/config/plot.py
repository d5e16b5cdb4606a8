"""Defines how a job's table is drawn."""

from typing import Annotated, Any, Literal, Self

from pydantic import BeforeValidator, Field, model_validator

from tallyflow.config.base import ColumnNames, Model, mistake
from tallyflow.config.moments import Moment, first_moment, last_moment

Inches = Annotated[float, Field(ge=2, le=40)]


class Plot(Model):
    """A time series for a table with time, otherwise a bar chart. `plot: false` draws none."""

    title: str | None = None
    """Default: the job's title, or its name."""
    x: str | None = None
    """sql jobs: the column along the axis. Default: the first."""
    y: ColumnNames = []
    """The columns to draw. Default: the first sum, or else the percentiles or `rows`; for an sql job, every column of numbers."""
    label: str | None = None
    """The label of the value axis."""
    top: int | None = Field(default=None, ge=1, le=60)
    """How many of the largest `by` values to draw. Default: 6 lines or 20 bars."""
    zoom: tuple[Moment, Moment] | None = None
    """From and to, in the job's time zone: a second panel. A date includes its whole day."""
    mark: dict[Moment, str] = {}
    """Labelled vertical lines, by time."""
    log: bool = False
    """Give the value axis a logarithmic scale. Values of zero or less are then not drawn, and a caption counts them."""
    size: tuple[Inches, Inches] | None = None
    """The width and the height, in inches. Default: 8 wide, and as high as it needs."""
    pdf: bool = False
    """Also write plot.pdf."""

    def files(self) -> list[str]:
        """Return the names of the files that it is saved as."""
        return ["plot.png", "plot.svg", "plot.pdf"] if self.pdf else ["plot.png", "plot.svg"]

    @model_validator(mode="after")
    def _ordered(self) -> Self:
        if self.zoom and first_moment(self.zoom[0], "UTC") >= last_moment(self.zoom[1], "UTC"):
            raise mistake("the start must come before the end.", "zoom")
        return self


def _switch(given: Any) -> Any:
    switches: dict[str, Any] = {
        "true": {},
        "yes": {},
        "": {},
        "false": None,
        "no": None,
        "null": None,
    }
    return switches.get(str(given).lower(), given)


PlotOrNone = Annotated[
    Plot | None, BeforeValidator(_switch, json_schema_input_type=Plot | Literal[True, False])
]
