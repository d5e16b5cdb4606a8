"""Finds the fields of a line that a `log_format` describes, and the columns that they give."""

import re
from datetime import UTC, datetime
from functools import lru_cache
from typing import Literal, NamedTuple

from tallyflow.config.base import mistake
from tallyflow.config.log_directives import FormatPiece, Variable, read_directive

# The variables that give our columns. Where two could give one, the earlier does.
KNOWN = {
    "remote_addr": ("client",),
    "remote_host": ("client",),
    "remote_user": ("user",),
    "request": ("method", "path", "query", "protocol"),
    "request_method": ("method",),
    "request_uri": ("path", "query"),
    "uri_with_query": ("path", "query"),
    "host_with_uri": ("vhost", "path", "query"),
    "uri": ("path",),
    "document_uri": ("path",),
    "args": ("query",),
    "query_string": ("query",),
    "query_with_mark": ("query",),
    "server_protocol": ("protocol",),
    "status": ("status",),
    "original_status": ("status",),
    "body_bytes_sent": ("bytes",),
    "bytes_sent": ("bytes",),
    "http_referer": ("referer",),
    "http_user_agent": ("agent",),
    "host": ("vhost",),
    "server_name": ("vhost",),
    "http_host": ("vhost",),
}
# Pairs that can be told apart though nothing stands between them, and the one field that they make.
JOINED = {
    ("uri", "is_args"): "uri_with_mark",
    ("uri_with_mark", "args"): "uri_with_query",
    ("uri_with_mark", "query_string"): "uri_with_query",
    ("document_uri", "is_args"): "uri_with_mark",
    ("uri", "query_with_mark"): "uri_with_query",
    ("host_with_uri", "is_args"): "host_with_uri",
    ("host_with_uri", "args"): "host_with_uri",
    ("host_with_uri", "query_string"): "host_with_uri",
    ("host_with_uri", "query_with_mark"): "host_with_uri",
    **{
        (host, uri): "host_with_uri"
        for host in ("host", "server_name", "http_host")
        for uri in ("request_uri", "uri")
    },
}
COUNTS = re.compile(r"(original_)?status|(body_)?bytes_sent|(remote|server|local)_port")
LISTS = re.compile(r"upstream_(?!http_|cookie_).*|.*_x_forwarded_for")
SPACED = re.compile(r"request|http_user_agent|(document_)?uri|uri_with_query")
FROM_CLIENTS = re.compile(
    r"remote_user|request_(uri|body|filename)|args|query_.*|host_with_uri"
    r"|((sent_|upstream_)?http|cookie|arg)_.*|ssl_.*_dn"
)
DASHLESS = re.compile(
    r"(remote|server|peer)_addr|http_x_(forwarded_for|real_ip)|request_(method|length|time.*)"
    r"|server_protocol|scheme|pid|connection(_requests)?"
)
ENDS_IN_ARGUMENTS = re.compile(r"(?i)is_args\}?\$\{?(args|query_string)\}?$")
SEPARATORS = "\t |,;"
HAS_A_YEAR = re.compile(r"^(iso|unix.*)$|%[-_0]?[YyGgFDxcs]")
SOME_TIME = datetime(2024, 12, 24, 12, tzinfo=UTC)

# A `word` never holds its field's stop. `text` may, and a `list` is words with ", " or " : " between.
# Beside a dash that parts two fields, a value is `dashless` or else `dashed`: it may hold dashes.
FieldShape = Literal["count", "time", "word", "list", "text", "dashless", "dashed"]


class LogField(NamedTuple):
    """Describes one field of a log line, and the text around it."""

    variable: str
    shape: FieldShape
    after: str  # the fixed text that follows it
    stop: str  # the character that ends it, or that would if a further field followed
    inner_stops: int  # how many of those it usually holds; for a dash, plus signs count too
    ends_in_arguments: bool  # as $uri$is_args$args does


class LogLayout(NamedTuple):
    """Describes the lines of one log format."""

    start: str  # the fixed text before the first field
    fields: tuple[LogField, ...]
    columns: dict[str, int]  # the number of the field that gives each
    escape: str
    time_pattern: str  # of the column `time`, if a field gives it

    @property
    def is_parted_by_dashes(self) -> bool:
        return any(field.stop == "-" for field in self.fields)


@lru_cache(maxsize=64)
def log_layout(log_format: str) -> LogLayout:
    pieces, escape = read_directive(log_format)
    texts, variables = _alternating(pieces)
    if not variables:
        raise mistake(
            "has no field such as $status or %>s. Paste the format itself, and not its name; in a "
            "shell, put it in single quotes. The Common and Combined Log Format need no log_format."
        )
    if any(end in text for text in texts for end in "\r\n"):
        raise mistake("has a line break. Write it on one line, or paste the whole directive.")
    fields = tuple(_field(part, texts[n], texts[n + 1]) for n, part in enumerate(variables))
    timed = [n for n, part in enumerate(variables) if HAS_A_YEAR.search(part.time_pattern)]
    time_pattern = variables[timed[0]].time_pattern if timed else ""
    return LogLayout(texts[0], fields, _columns(variables, timed[:1]), escape, time_pattern)


def _alternating(pieces: list[FormatPiece]) -> tuple[list[str], list[Variable]]:
    """Return the variables, and the fixed text before, between and after them."""
    texts, variables = [""], list[Variable]()
    for piece in pieces:
        if isinstance(piece, str):
            texts[-1] += piece
        elif variables and (whole := _joined(variables[-1], texts[-1], piece)):
            variables[-1], texts[-1] = whole, ""
        elif variables and not texts[-1]:
            name = "$both" if piece.spelt.startswith("$") else "%{both}n"
            raise mistake(
                f"nothing stands between {variables[-1].spelt} and {piece.spelt}, so they cannot "
                f"be told apart. To read them as one column, write a name such as {name} for them."
            )
        else:
            variables.append(piece)
            texts.append("")
    texts[-1] = texts[-1].rstrip()
    return texts, variables


def _joined(first: Variable, between: str, second: Variable) -> Variable | None:
    """Return the one field that two variables make, if they do."""
    spelt = first.spelt + between + second.spelt
    if not between and (name := JOINED.get((first.name, second.name))):
        return Variable(name, spelt)
    if not first.name == second.name == "time_formatted":
        return None
    if (first.time_pattern, between, second.time_pattern) == ("unix", ".", "%f"):
        return Variable(first.name, spelt, "unix")
    one, other = (set(re.findall("%.", part.time_pattern)) for part in (first, second))
    if one and other and one.isdisjoint(other) and len(between) < 2:  # the parts of one time
        return Variable(first.name, spelt, first.time_pattern + between + second.time_pattern)
    return None


def _field(variable: Variable, before: str, after: str) -> LogField:
    stop = after[:1] or next((part for part in SEPARATORS if part in before), " ")
    inner_stops = 0
    if variable.time_pattern:
        inner_stops = sum(map(_example(variable.time_pattern).count, "+-" if stop == "-" else stop))
    elif (variable.name, stop) == ("request", " "):
        inner_stops = 2
    shape = _shape(variable, stop, after)
    if shape not in ("count", "time") and "-" in (before, stop):
        shape = "dashless" if DASHLESS.fullmatch(variable.name) else "dashed"
    ends_in_arguments = bool(ENDS_IN_ARGUMENTS.search(variable.spelt))
    return LogField(variable.name, shape, after, stop, inner_stops, ends_in_arguments)


def _example(time_pattern: str) -> str:
    examples = {"iso": SOME_TIME.isoformat(), "unix": "0.0"}
    return examples.get(time_pattern) or SOME_TIME.strftime(time_pattern)


def _shape(variable: Variable, stop: str, after: str) -> FieldShape:
    name = variable.name
    if variable.time_pattern:
        return "time"
    if COUNTS.fullmatch(name):
        return "count"
    if LISTS.fullmatch(name) and stop in " ,":
        return "list" if stop == " " else "text"
    is_ipv6_with_port = name.endswith(("_addr", "_host")) and stop == ":"
    is_fenced = FROM_CLIENTS.fullmatch(name) and after != " "
    return "text" if SPACED.fullmatch(name) or is_fenced or is_ipv6_with_port else "word"


def _columns(variables: list[Variable], timed: list[int]) -> dict[str, int]:
    """Return the columns in the line's order. A field that gives none of ours keeps its own name."""
    names = [part.name for part in variables]
    columns = {"time": timed[0]} if timed else {}
    for name, ours in KNOWN.items():
        for column in ours if name in names else ():
            columns.setdefault(column, names.index(name))
    for number, variable in enumerate(variables):
        if number not in columns.values() and variable not in variables[:number]:
            numbered = (f"{variable.name}_{n}" for n in range(2, len(variables) + 2))
            columns[next(n for n in (variable.name, *numbered) if n not in columns)] = number
    return dict(sorted(columns.items(), key=lambda part: part[1]))
