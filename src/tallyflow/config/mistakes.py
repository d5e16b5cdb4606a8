"""Rewords pydantic's errors in plain words, each with its place."""

import re

from pydantic import ValidationError
from pydantic_core import ErrorDetails

from tallyflow.errors import nearest


def described(error: ValidationError, origin: str) -> str:
    return "\n".join(
        f"{origin}: {problem}" for problem in dict.fromkeys(map(_describe, error.errors()))
    )


def _describe(error: ErrorDetails) -> str:
    context = error.get("ctx", {})
    place = [str(step) for step in error["loc"]]
    if place[:1] == ["jobs"]:
        del place[2:3]  # pydantic puts the job's kind here
    place = [step for step in place if "[" not in step] + list(context.get("place", ()))
    given = error["input"]
    match error["type"]:
        case "mistake":
            problem = error["msg"]
        case "missing":
            problem = "this key is required."
        case "union_tag_not_found":
            place.append("kind")
            problem = "this key is required: tally, rows, profile, validate, collisions, mapreduce, sql, diff or export."
        case "union_tag_invalid":
            place.append("kind")
            kinds = re.findall("'(.+?)'", context["expected_tags"])
            problem = f"unknown kind {context['tag']!r}. {nearest(context['tag'], kinds)}"
        case "literal_error":
            choices = [a or b for a, b in re.findall("'(.+?)'|\"(.+?)\"", context["expected"])]
            problem = f"{given!r} is not allowed. {nearest(str(given), choices)}"
        case "string_type" if not isinstance(given, dict | list):
            problem = f"{given!r} must be text. Put it in quotes."
        case "model_type" | "model_attributes_type" | "dict_type":
            problem = f"expected 'key: value' pairs, not {given!r}. Check the indentation."
        case _:
            problem = f"{error['msg']}, not {given!r}."
    return f"{'.'.join(place) or 'top level'}: {problem}"
