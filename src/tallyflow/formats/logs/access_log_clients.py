"""Splits what an access log's line has before its time: `[vhost] client[, proxy...] ident user`."""

import re

import numpy as np

from tallyflow.kernels.codes import SPACE, Mask
from tallyflow.kernels.text import Text

COMMA = ord(",")
NAMES = ("vhost", "client", "user")
CLIENTS = rb"(?P<client>[^ ,]+)(?:, ?[^ ,]+)*"
# A lone dash would show that further fields stand where the name is expected.
USER = rb"(?P<user>[^ ]+|(?!(?:.* )?-(?: |$)).+)"
# An IPv4 address without a port may as well be a client, with its proxy after it.
VHOST = rb"(?P<vhost>(?![0-9.]+ )[^ ,]+)"
ADDRESS = rb"(?=[^ ]*[.:,]|(?:-|unknown|localhost) )"
FORMS = [
    re.compile(form)
    for form in (
        rb"(?P<vhost>)%s [^ ]+ (?P<user>[^ ]+)" % CLIENTS,
        rb"(?P<vhost>)%s - %s" % (CLIENTS, USER),
        rb"%s %s%s - %s" % (VHOST, ADDRESS, CLIENTS, USER),
    )
]
NO_SPANS = (0,) * (2 * len(NAMES))


def split_clients(cells: Text) -> tuple[dict[str, Text], Mask]:
    """Return the columns in NAMES, and which cells have one of the known forms."""
    client, rest = cells.partition(SPACE)
    _, user = rest.partition(SPACE)
    fits: Mask = (cells.count(SPACE) == 2) & (client.find(COMMA)[0] == client.ends)
    columns = {
        "vhost": Text(cells.data, cells.starts, cells.starts),
        "client": client,
        "user": user,
    }
    if len(rows := np.flatnonzero(~fits)):
        unusual = cells[rows].to_list()
        spans_of = {cell: _spans(cell) for cell in set(unusual)}
        spans = np.array([spans_of[cell] for cell in unusual], np.uint32)
        fits[rows] = spans.any(axis=1)
        for number, name in enumerate(NAMES):
            starts, ends = columns[name].starts.copy(), columns[name].ends.copy()
            starts[rows], ends[rows] = spans.T[2 * number : 2 * number + 2] + cells.starts[rows]
            columns[name] = Text(cells.data, starts, ends)
    return columns, fits


def _spans(cell: bytes) -> tuple[int, ...]:
    """Return where each of NAMES starts and ends, by the first form that fits."""
    for form in FORMS:
        if match := form.fullmatch(cell):
            return (*match.span("vhost"), *match.span("client"), *match.span("user"))
    return NO_SPANS
