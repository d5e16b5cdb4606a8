"""Takes what a message quotes from the input out of it, for a page that is handed on.

Messages put a cell or a line in quotes, as `repr` does. A command's standard error and a query
engine's complaint can hold input in any form, so they go whole.
"""

import re

WITHHELD = "[withheld]"
UNQUOTED = re.compile(
    r"(standard error|query failed|Spark failed): (?s:.*)"
    r"|(Choose from): .*"  # a header's names, which are cells if the file has no header
)
KEPT_OR_QUOTED = re.compile(
    r"""
    (?P<kept>
        `[^`\n]*`                                # a setting that cures the fault
      | (?:column|Did\ you\ mean)\ '[^'\n]*'     # a column's name
    )
    | (?<![^\s(\[]) b? (?P<quote>['"])
      (?: (?:\\.|[^\\\n])*? (?P=quote) (?=[\s.,:;?)\]]|$)
        | .*                                     # a quotation that was cut short
      )
    """,
    re.VERBOSE,
)


def without_input(message: str) -> str:
    """Return `message` with its place, cause and cure, but none of the data that it quotes."""
    message = KEPT_OR_QUOTED.sub(lambda match: match["kept"] or WITHHELD, message)
    return UNQUOTED.sub(rf"\1\2: {WITHHELD}", message)
