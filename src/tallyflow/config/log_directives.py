"""Reads an nginx `log_format` or an Apache `LogFormat` into fixed text and variables.

Apache's directives get the names of nginx's variables, so that all else need know only those.
"""

import re
from typing import NamedTuple

from tallyflow.config.base import mistake

LOCAL_TIME = "%d/%b/%Y:%H:%M:%S %z"
NGINX_TIMES = {"time_local": LOCAL_TIME, "time_iso8601": "iso", "msec": "unix"}
ESCAPES = ("default", "json", "none")
NGINX_VARIABLE = re.compile(r"\$(?:\{(\w+)\}|(\w+))", re.ASCII)
APACHE_DIRECTIVE = re.compile(r"%[!0-9,]*([<>]?)(?:\{([^}]*)\})?([<>]?)(\^t[io]|.|$)")
QUOTED = r""""(?:[^"\\]|\\.)*"|'(?:[^'\\]|\\.)*'"""
WORD = re.compile(rf"""\s+|#.*|({QUOTED}|;|[^\s;"'][^\s;]*)|(.)""")
# Without its keyword. A format that merely starts with a quoted field is none of these.
NGINX_ARGUMENTS = re.compile(
    r"""(?s)(?:[\w-]+\s+(?=['"]|escape=))?(escape=.*|'.*'\s*;?|".*"\s*;|'[^']*)"""
)
ONE_STRING = re.compile(r'"((?:[^"\\]|\\.)*)"(?:\s+[\w-]+)?')
APACHE_NAMES = {
    "a": "remote_addr",
    "A": "server_addr",
    "b": "body_bytes_sent",
    "B": "body_bytes_sent",
    "D": "request_time_us",
    "f": "request_filename",
    "h": "remote_host",
    "H": "server_protocol",
    "I": "bytes_received",
    "k": "keepalive_requests",
    "l": "ident",
    "L": "log_id",
    "m": "request_method",
    "O": "bytes_sent",
    "p": "server_port",
    "P": "pid",
    "q": "query_with_mark",
    "r": "request",
    "R": "handler",
    "s": "original_status",
    "S": "bytes_transferred",
    "T": "request_time",
    "u": "remote_user",
    "U": "uri",
    "v": "server_name",
    "V": "host",
    "X": "connection_status",
    "{c}a": "peer_addr",
    "{c}h": "peer_host",
    "{c}L": "connection_log_id",
    "{canonical}p": "server_port",
    "{local}p": "local_port",
    "{remote}p": "remote_port",
    "{pid}P": "pid",
    "{tid}P": "tid",
    "{hextid}P": "hextid",
    "{s}T": "request_time",
    "{ms}T": "request_time_ms",
    "{us}T": "request_time_us",
}
APACHE_PREFIXES = {
    "i": "http_",
    "o": "sent_http_",
    "C": "cookie_",
    "^ti": "trailer_",
    "^to": "sent_trailer_",
    **dict.fromkeys("enxc", ""),
}
APACHE_TIMES = {
    "sec": "unix",
    "msec": "unix_ms",
    "usec": "unix_us",
    "%s": "unix",
    "msec_frac": "%f",
    "usec_frac": "%f",
}


class Variable(NamedTuple):
    """Describes one variable of a log format."""

    name: str
    spelt: str  # as the format has it
    time_pattern: str = ""


FormatPiece = str | Variable


def read_directive(given: str) -> tuple[list[FormatPiece], str]:
    """Return the format's fixed text and variables in turn, and how its values are escaped."""
    text = re.sub(r"\\\r?\n", "", given).strip()
    keyword = next(iter(text.split()), "").lower()
    if keyword == "log_format":
        return _of_nginx_arguments(_words(text)[1:])
    if keyword in ("logformat", "customlog"):
        arguments = _words(text)[1 + (keyword == "customlog") :]
        return _of_apache(_unquoted(arguments[0]) if arguments else ""), "default"
    is_nginx = bool(NGINX_VARIABLE.search(text))
    if is_nginx and NGINX_ARGUMENTS.fullmatch(text):
        return _of_nginx_arguments(_words(text))
    read = _of_nginx if is_nginx else _of_apache
    if whole := ONE_STRING.fullmatch(text):
        pieces = read(_unescaped(whole[1]))
        if sum(isinstance(piece, Variable) for piece in pieces) > 1:
            return pieces, "default"
    return read(_unescaped(text)), "default"


def _words(text: str) -> list[str]:
    """Split a directive as the servers do, and leave out comments."""
    words = WORD.findall(text)
    if any(stray for _, stray in words):
        raise mistake("a quote is never closed. Paste the whole directive.")
    return [word for word, _ in words if word]


def _unquoted(word: str) -> str:
    return _unescaped(word[1:-1] if word[0] in "\"'" else word)


def _unescaped(text: str) -> str:
    controls = {"t": "\t", "n": "\n", "r": "\r"}
    return re.sub(r"""\\(["'\\tnr])""", lambda match: controls.get(match[1], match[1]), text)


def _of_nginx_arguments(words: list[str]) -> tuple[list[FormatPiece], str]:
    if ";" in words[:-1]:
        raise mistake("more follows the directive's `;`. Paste only the one that wrote this log.")
    words, escape = [word for word in words if word != ";"], "default"
    if words and re.fullmatch(r"[\w.-]+", words[0]):  # the format's name
        words.pop(0)
    if words and words[0].startswith("escape="):
        escape = words.pop(0).removeprefix("escape=")
        if escape not in ESCAPES:
            raise mistake(f"unknown escape={escape}. nginx has {', '.join(ESCAPES)}.")
    return _of_nginx("".join(map(_unquoted, words))), escape


def _of_nginx(text: str) -> list[FormatPiece]:
    pieces, end = list[FormatPiece](), 0
    for match in NGINX_VARIABLE.finditer(text):
        name = (match[1] or match[2]).lower()
        pieces += [text[end : match.start()], Variable(name, match[0], NGINX_TIMES.get(name, ""))]
        end = match.end()
    return [*pieces, text[end:]]


def _of_apache(text: str) -> list[FormatPiece]:
    pieces, end = list[FormatPiece](), 0
    for match in APACHE_DIRECTIVE.finditer(text):
        pieces += [text[end : match.start()], *_apache_pieces(match)]
        end = match.end()
    return [*pieces, text[end:]]


def _apache_pieces(directive: re.Match[str]) -> list[FormatPiece]:
    spelt, argument, letter = directive[0], directive[2], directive[4]
    if letter == "%":
        return ["%"]
    if letter == "t":
        pattern = re.sub(r"^(begin|end)(:|$)", "", argument or "")
        if not pattern:
            return ["[", Variable("time_local", spelt, LOCAL_TIME), "]"]
        return [Variable("time_formatted", spelt, APACHE_TIMES.get(pattern, pattern))]
    if letter == "s" and ">" in (directive[1], directive[3]):
        return [Variable("status", spelt)]
    if argument and letter in APACHE_PREFIXES:
        return [Variable(APACHE_PREFIXES[letter] + re.sub(r"\W", "_", argument.lower()), spelt)]
    if name := APACHE_NAMES.get(f"{{{argument}}}{letter}" if argument else letter):
        return [Variable(name, spelt)]
    raise mistake(
        f"unknown directive {spelt!r}. To read its field as a column, write %{{NAME}}n in its "
        "place. A percent sign is %%."
    )
