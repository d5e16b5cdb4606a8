"""Lets a PIVOT without IN be parsed as one statement, by giving it a list that holds only a mark."""

from collections.abc import Iterator

MARK = "every value (tallyflow)"
AFTER_THE_COLUMNS = (b"using", b"group", b"order", b"limit", b"offset", b";")


def with_marked_pivots(sql: str) -> str:
    """Return the SQL with `IN (mark)` after each column of a PIVOT that has no list."""
    text = sql.encode()
    for place in sorted(_ends_of_open_columns(text), reverse=True):
        text = text[:place] + f"\n IN ('{MARK}') ".encode() + text[place:]
    return text.decode()


def _ends_of_open_columns(text: bytes) -> Iterator[int]:
    tokens = _tokens(text)
    for first, (_, word) in enumerate(tokens):
        if word not in (b"pivot", b"pivot_wider"):
            continue
        depth, in_columns, has_list = 0, False, False
        for place, token in [*tokens[first + 1 :], (len(text), b";")]:
            depth += (token in (b"(", b"[")) - (token in (b")", b"]"))
            is_last = depth < 0 or (not depth and token in AFTER_THE_COLUMNS)
            if in_columns and not has_list and (is_last or (not depth and token == b",")):
                yield place
            if is_last or (
                depth == 1 and token == b"for" and not in_columns
            ):  # the standard's form
                break
            if not depth:
                in_columns |= token == b"on"
                has_list = token == b"in" or (has_list and token != b",")


def _tokens(text: bytes) -> list[tuple[int, bytes]]:
    """Return where each token starts, with its text if it is a keyword or its first byte if not."""
    import duckdb

    tokens = []
    for start, kind in duckdb.tokenize(text.decode()):
        end = start + 1
        while (
            kind == duckdb.token_type.keyword and text[end : end + 1].replace(b"_", b"a").isalpha()
        ):
            end += 1
        tokens.append((start, text[start:end].lower()))
    return tokens
