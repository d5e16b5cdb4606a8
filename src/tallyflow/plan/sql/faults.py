"""Puts DuckDB's errors into words that name a cure."""

import re

from tallyflow.values.types import DIGITS

NO_FILES = "only datasets and other jobs' tables can be read, not files."
NUMBER = "(?:BIGINT|INTEGER|DOUBLE|DECIMAL)"
TIME_FUNCTION = r"(?:(?:iso)?year|quarter|month|week|day|date|hour|minute)\w*|strftime|last_day"
NUMBER_AS_TIME = (
    rf"'(?:{TIME_FUNCTION})\((?:STRING_LITERAL, )?{NUMBER}|\({NUMBER}\S* -> (?:DATE|TIMESTAMP)"
)
TIME_FROM_NUMBER = (
    "That value is a number, not a time. For a spreadsheet's days, write date '1899-12-30' + x::integer; "
    "for Unix seconds, to_timestamp(x); for 20240530, strptime(x::varchar, '%Y%m%d')."
)
CURES = {  # by a pattern of the error; the first that matches is given
    NUMBER_AS_TIME: TIME_FROM_NUMBER,
    "Overflow|out of range": f"That is an overflow: cast to a wider type, such as decimal({DIGITS}, 0) or double.",
    "Could not cast value": f"That is an overflow: cast to a wider type, such as decimal({DIGITS}, 0).",
    "Could not convert": "Use try_cast to let such values pass as NULL.",
    r"\(VARCHAR|VARCHAR\)": "To compute with text that an expression gives, cast it, as in cast(x as decimal(18, 2)).",
}


def explained(error: Exception) -> str:
    """Return the error without the rewritten SQL that DuckDB shows below it."""
    message = str(error).partition("\n\nLINE ")[0].partition("\n\nAt:")[0]
    if "TallyError: " in message:  # raised by one of our functions
        return message.partition("TallyError: ")[2].splitlines()[0]
    if "file system operations are disabled" in message:
        return NO_FILES
    message = message.removeprefix("Invalid Input Error: ").partition("\tCandidate functions")[0]
    problem = " ".join(message.split()).removesuffix("!").removesuffix(".")
    cure = next((cure for sign, cure in CURES.items() if re.search(sign, problem)), "")
    return f"{problem}{'' if problem.endswith('?') else '.'} {cure}".strip()
