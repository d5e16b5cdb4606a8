"""Draws a table as lines over time or as bars, and saves it as PNG, SVG and PDF."""

import math
import warnings
from datetime import UTC, datetime
from itertools import cycle
from pathlib import Path
from typing import Any

import matplotlib as mpl
from cycler import cycler
from matplotlib.axes import Axes
from matplotlib.axis import Axis
from matplotlib.dates import (
    AutoDateLocator,
    ConciseDateFormatter,
    DateLocator,
    DayLocator,
    date2num,
)
from matplotlib.figure import Figure
from matplotlib.ticker import FuncFormatter, LogLocator, MaxNLocator, NullFormatter

from tallyflow.config.jobs.base import Job
from tallyflow.config.jobs.buckets import CYCLES
from tallyflow.config.moments import first_moment, last_moment, zone_rules
from tallyflow.config.plot import Plot
from tallyflow.formats.wikipedia.coverage import HOUR
from tallyflow.outputs.plots.series import Drawing, read_drawing
from tallyflow.wording import counted

WIDTH = 8.0
GREY = "#555555"
WEEKDAYS = ["Mon", "Tue", "Wed", "Thu", "Fri", "Sat", "Sun"]
# Okabe and Ito's, which colour-blind readers can tell apart.
COLOURS = ["#0072B2", "#D55E00", "#009E73", "#CC79A7", "#E69F00", "#56B4E9", "#000000"]
STYLE: Any = {
    "font.size": 9.5,
    "text.parse_math": False,  # a $ in the data is text
    "svg.fonttype": "none",
    "pdf.fonttype": 42,  # TrueType, since journals refuse Type 3
    "svg.hashsalt": "tallyflow",
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.axisbelow": True,
    "axes.titlelocation": "left",
    "grid.color": "#e4e4e4",
    "legend.frameon": False,
    "axes.prop_cycle": cycler(linestyle=["-", "--", ":"]) * cycler(color=COLOURS),
}


def draw(name: str, job: Job, summary: dict[str, Any], folder: Path) -> None:
    """Write the plot's files for the table in `folder`."""
    plot = job.drawn()
    assert plot
    drawing = read_drawing(job, plot, folder / "table.parquet", summary.get("coverage", {}))
    notes = ["synthetic data"] if summary["synthetic"] else []
    if not summary["complete"]:
        notes.append("incomplete input")
    title = _label(plot.title or job.title or name, 90) + (
        f" ({', '.join(notes)})" if notes else ""
    )
    with mpl.rc_context(STYLE), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing")  # the SVG keeps such text whole
        figure = _bars(drawing, plot) if not drawing.lines else _lines(drawing, plot, job)
        if plot.size:
            figure.set_size_inches(plot.size)
        figure.axes[0].set_title(title, fontweight="bold", fontsize=11)
        if not drawing.keys:
            axes = figure.axes[0]
            axes.text(0.5, 0.5, "No rows", transform=axes.transAxes, ha="center", color=GREY)
            axes.set(xticks=[], yticks=[])
        # Laid out once here; savefig would otherwise draw each file twice.
        caption = _caption(drawing, plot)
        bottom = 0.2 / figure.get_figheight() if caption else 0.0
        figure.tight_layout(rect=(0, bottom, 1, 1))
        if caption:
            figure.text(
                0.99, 0.08 / figure.get_figheight(), caption, ha="right", color=GREY, size=8.5
            )
        figure.set_layout_engine(None)
        figure.savefig(folder / "plot.png", dpi=200, pil_kwargs={"compress_level": 3})
        figure.savefig(folder / "plot.svg", metadata={"Date": None})
        if plot.pdf:
            figure.savefig(folder / "plot.pdf", metadata={"CreationDate": None})


def _caption(drawing: Drawing, plot: Plot) -> str:
    notes = []
    if hours := sum(end - start for start, end in drawing.gaps) // HOUR:
        shading = " (grey)" if drawing.zone else ""
        notes.append(f"No input for {counted(hours, 'hour')}{shading}.")
    if drawing.partly_covered and drawing.lines:
        notes.append("Hollow points have input for only some of their hours.")
    if drawing.far_points:
        notes.append(f"Not drawn: {counted(drawing.far_points, 'point')} at the calendar's ends.")
    if plot.log and (hidden := sum(value <= 0 for value in _values(drawing))):
        notes.append(f"Not drawn on this scale: {counted(hidden, 'value')} of zero or less.")
    return " ".join(notes)


def _values(drawing: Drawing) -> list[float]:
    series = (
        [ys for _, ys in drawing.lines.values()] if drawing.lines else (drawing.bars or {}).values()
    )
    return [value for values in series for value in values]


def _is_logarithmic(drawing: Drawing, plot: Plot) -> bool:
    return plot.log and any(value > 0 for value in _values(drawing))


def _label_powers(axis: Axis) -> None:
    """Label a logarithmic axis with plain numbers, and between the powers of ten if it spans few."""
    low, high = axis.get_view_interval()
    axis.set_major_locator(LogLocator(subs=(1,) if high > 100 * low else (1, 2, 5)))
    axis.set_major_formatter(FuncFormatter(_format_number))
    axis.set_minor_formatter(NullFormatter())


def _label(text: str, width: int = 48) -> str:
    """Make `text` printable, and cut its middle, since long keys tend to differ at the end."""
    text = "".join(character if character.isprintable() else " " for character in text)
    return text if len(text) <= width else f"{text[: width // 2]}\u2026{text[1 - width // 2 :]}"


def _format_number(value: float, _: object = None) -> str:
    return f"{value:,.0f}" if 1e4 <= abs(value) < 1e15 else f"{value:,.6g}"


def _key_title(drawing: Drawing, shown: int) -> str:
    largest = f" (largest {shown} of {drawing.keys:,})" if drawing.keys > shown else ""
    return _label(drawing.key_name) + largest


def _bars(drawing: Drawing, plot: Plot) -> Figure:
    bars = drawing.bars or {}
    count = len(drawing.y_names)
    figure = Figure((WIDTH, max(2.2, 1.2 + 0.27 * len(bars) * count)))
    axes, height = figure.subplots(), 0.7 / count
    for n, colour in zip(range(count), cycle(COLOURS)):
        places = [place + (n - (count - 1) / 2) * height for place in range(len(bars))]
        values = [group[n] for group in bars.values()]
        drawn = axes.barh(places, values, height=height, color=colour)
        axes.bar_label(drawn, list(map(_format_number, values)), padding=3, color=GREY)
    if count > 1 and bars:
        names = [_label(name, 30) for name in drawing.y_names]
        axes.legend(axes.containers, names, loc="upper left", bbox_to_anchor=(1, 1))
    axes.set_yticks(range(len(bars)), [_label(key) for key in bars])
    axes.invert_yaxis()
    axes.margins(x=0.22, y=0.03)
    axes.tick_params(axis="y", length=0)
    axes.xaxis.set_major_formatter(FuncFormatter(_format_number))
    whole_numbers = all(value % 1 == 0 for group in bars.values() for value in group)
    axes.xaxis.set_major_locator(MaxNLocator(4, integer=whole_numbers))
    if _is_logarithmic(drawing, plot):
        axes.set_xscale("log")
        _label_powers(axes.xaxis)
    axes.grid(axis="x")
    axes.set(
        xlabel=_label(plot.label or ", ".join(drawing.y_names), 90),
        ylabel=_key_title(drawing, len(bars)),
    )
    return figure


def _lines(drawing: Drawing, plot: Plot, job: Job) -> Figure:
    figure = Figure((WIDTH, 6.2 if plot.zoom else 3.8))
    whole = figure.add_subplot(2 if plot.zoom else 1, 1, 1)
    _panel(whole, drawing, plot, job, None)
    if drawing.lines and (drawing.key_name or len(drawing.y_names) > 1):
        title = _key_title(drawing, len(drawing.lines) // len(drawing.y_names)).replace(" (", "\n(")
        labels = [_label(key, 30) for key in drawing.lines]
        handles = [line for line in whole.lines if line.get_gid() == "series"]
        whole.legend(
            handles, labels, title=title, loc="upper left", bbox_to_anchor=(1, 1), alignment="left"
        )
    if plot.zoom and drawing.zone:
        start, end = (
            first_moment(plot.zoom[0], drawing.zone),
            last_moment(plot.zoom[1], drawing.zone),
        )
        limits = whole.get_xlim()
        whole.axvspan(date2num(start), date2num(end), color="#0072B2", alpha=0.07, linewidth=0)  # type: ignore[no-untyped-call]
        whole.set_xlim(limits)
        detail = figure.add_subplot(2, 1, 2)
        _panel(detail, drawing, plot, job, (start, end))
        detail.set_title(f"Detail: {plot.zoom[0]} to {plot.zoom[1]}", fontsize=10)
    return figure


def _panel(
    axes: Axes, drawing: Drawing, plot: Plot, job: Job, span: tuple[datetime, datetime] | None
) -> None:
    lowest, whole_numbers = 0.0, True
    for xs, ys in (drawing.lines or {}).values():
        if span:
            inside = [n for n, at in enumerate(xs) if span[0] <= at <= span[1]]
            first, last = (max(0, inside[0] - 1), inside[-1] + 2) if inside else (0, 0)
            xs, ys = xs[first:last], ys[first:last]
        padded = [math.nan, *ys, math.nan]
        # A point between two gaps would be invisible without a marker.
        alone = [math.isnan(padded[n]) and math.isnan(padded[n + 2]) for n in range(len(ys))]
        marked = [few or len(ys) <= 80 for few in alone]
        (line,) = axes.plot(
            xs,
            ys,
            linewidth=1.3,
            marker="o",
            markersize=2.8,
            markevery=marked or None,
            gid="series",
        )
        if partly := [n for n, at in enumerate(xs) if at in drawing.partly_covered]:
            axes.scatter(
                [xs[n] for n in partly],
                [ys[n] for n in partly],
                s=30,
                facecolors="white",
                edgecolors=line.get_color(),
                zorder=3,
                gid="partly-covered",
            )
        known = [y for y in ys if not math.isnan(y)]
        lowest, whole_numbers = (
            min([lowest, *known]),
            whole_numbers and all(y % 1 == 0 for y in known),
        )
    if is_logarithmic := _is_logarithmic(drawing, plot):
        axes.set_yscale("log", nonpositive="mask")
    elif lowest == 0:
        axes.set_ylim(
            bottom=0,
            top=axes.get_ylim()[1] * 1.06 if axes.get_ylim()[1] > 0.06 or not whole_numbers else 1,
        )
    axes.margins(x=0.01)
    axes.grid(axis="y")
    axes.yaxis.set_major_formatter(FuncFormatter(_format_number))
    axes.yaxis.set_major_locator(MaxNLocator(5, integer=whole_numbers, steps=[1, 2, 2.5, 5, 10]))
    if is_logarithmic:
        _label_powers(axes.yaxis)
    per = f" per {job.period()}" if job.period() not in (None, *CYCLES) else ""
    axes.set_ylabel(_label(plot.label or ", ".join(drawing.y_names) + per))
    if drawing.zone:
        _time_axis(axes, drawing.zone, plot, span)
        _shade_gaps(axes, drawing)
        axes.set_xlabel(f"{_label(drawing.x_name)} ({drawing.zone})")
    elif job.period() == "weekday":
        axes.set_xticks(range(1, 8), WEEKDAYS)
        axes.set(xlim=(0.5, 7.5), xlabel=f"weekday ({job.zone()})")
    else:
        axes.set(xticks=range(0, 24, 2), xlim=(-0.5, 23.5), xlabel=f"hour of day ({job.zone()})")


def _shade_gaps(axes: Axes, drawing: Drawing) -> None:
    if not drawing.gaps:
        return
    limits = axes.get_xlim()
    edges = date2num([datetime.fromtimestamp(at, UTC) for gap in drawing.gaps for at in gap])  # type: ignore[no-untyped-call]
    bands = [(start, end - start) for start, end in edges.reshape(-1, 2)]
    shade = axes.get_xaxis_transform()
    heights = axes.get_ylim()
    axes.broken_barh(bands, (0, 1), transform=shade, facecolor="#e6e6e6", zorder=0, gid="gaps")
    axes.set(xlim=limits, ylim=heights)


def _time_axis(axes: Axes, zone: str, plot: Plot, span: tuple[datetime, datetime] | None) -> None:
    if span:
        axes.set_xlim(*date2num(span))  # type: ignore[no-untyped-call]
    left, right = axes.get_xlim()
    locator: DateLocator = AutoDateLocator(zone_rules(zone), minticks=3, maxticks=8)  # type: ignore[no-untyped-call]
    if 4 < right - left < 100:  # days; the automatic choice puts the 31st beside the 1st
        locator = DayLocator(interval=math.ceil((right - left) / 7), tz=zone_rules(zone))  # type: ignore[no-untyped-call]
    axes.xaxis.set_major_locator(locator)
    formatter = ConciseDateFormatter(  # type: ignore[no-untyped-call]
        locator,
        zone_rules(zone),
        formats=["%Y", "%b", "%b %-d", "%H:%M", "%H:%M", "%S"],
        zero_formats=["", "%b\n%Y", "%b %-d", "%b %-d", "%H:%M", "%H:%M"],
        offset_formats=["", "%Y", "%Y", "%Y", "%Y-%m-%d", "%Y-%m-%d %H:%M"],
    )
    axes.xaxis.set_major_formatter(formatter)
    for n, (moment, text) in enumerate(sorted(plot.mark.items())):
        at = date2num(first_moment(moment, zone))  # type: ignore[no-untyped-call]
        if left <= at <= right:
            axes.axvline(at, color=GREY, linewidth=0.8, linestyle="--")
            side = -1 if at > (left + right) / 2 else 1
            axes.annotate(
                _label(text),
                (at, 1 - 0.07 * (n % 4)),
                (5 * side, -2),
                xycoords=("data", "axes fraction"),
                textcoords="offset points",
                ha="right" if side < 0 else "left",
                va="top",
                color=GREY,
                fontsize=8.5,
            )
