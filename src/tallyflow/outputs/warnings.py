"""Words a result's problems and warnings, from its summary."""

from collections.abc import Callable, Iterator
from datetime import UTC, datetime
from typing import Any

from tallyflow.formats.wikipedia.coverage import HOUR, joined
from tallyflow.wording import counted, listed, setting

NOT_CHECKED = "not checked"  # a state in check.csv

Locate = Callable[[str], str]  # from the name of a result's listing to where the user finds it


def findings(summary: dict[str, Any]) -> str:
    """Return what a failed check has found."""
    violations = summary.get("violations", {}).get("count", 0)
    violations -= summary["check"].get("allowed_violations", 0)
    counts = {"violation": violations, "difference": summary["check"]["differences"] - violations}
    return " and ".join(counted(count, noun) for noun, count in counts.items() if count)


def failed_check(name: str, summary: dict[str, Any], lead: str) -> str:
    """Return the message of a job's failed check: `lead`, and then its first findings."""
    return "\n  ".join([f"{name}: {lead}", *summary["check"]["first"]])


def changed_rows(diff: dict[str, Any]) -> str:
    """Return what a diff has counted."""
    counts = (f"{diff[kind]:,} {kind}" for kind in ("added", "removed", "changed", "unchanged"))
    return f"Rows: {', '.join(counts)}."


def changed_sums(diff: dict[str, Any]) -> list[str]:
    """Return a line for each sum that a diff's rows have moved."""
    return [
        f"Sum of {column}: from {parts['old']} to {parts['new']} (added rows {parts['added']}, "
        f"removed rows {parts['removed']}, changed rows {parts['changed']})."
        for column, parts in diff["sums"].items()
        if any(parts[kind].strip("0.") for kind in ("added", "removed", "changed"))
    ]


def guarded_cells(summary: dict[str, Any]) -> str:
    """Return what to say of the cells in table.csv that got an apostrophe; nothing if none did."""
    if not (cells := summary.get("guarded_cells")):
        return ""
    return (
        f"{counted(cells, 'cell')} of the CSV got a leading apostrophe, so that no spreadsheet runs "
        f"it as a formula. For a loader, set {setting('verbatim', True)}."
    )


def problems(summary: dict[str, Any]) -> list[str]:
    """Return why a result cannot be signed off as it stands."""
    sentences = []
    if summary["stale"]:
        sentences.append(
            "Stale: its inputs or settings have changed since, or a later run did not finish."
        )
    if summary.get("check", {}).get("passed") is False:
        sentences.append(f"Check failed: {findings(summary)}.")
    if damaged := list(summary["damaged"]):
        sentences.append(
            f"Incomplete: {counted(len(damaged), 'damaged file')} left out: {listed(damaged)}."
        )
    elif not summary["complete"]:
        sentences.append("Incomplete: some of its input is missing.")
    return sentences


def warnings(summary: dict[str, Any], locate: Locate = str) -> list[str]:
    """Return a job's warnings, and those of every job that its table is made from."""
    upstream = summary.get("upstream_warnings", {})
    inherited = [f"From {name}: {text}" for name, texts in upstream.items() for text in texts]
    return own_warnings(summary, locate) + inherited


def own_warnings(summary: dict[str, Any], locate: Locate = str) -> list[str]:
    """Return a job's warnings, without those of the jobs that it reads."""
    rows, hours, sentences = summary["rows"], summary.get("hours", {}), []
    if summary["files"]["total"] and not rows["matched"]:
        outcome = "" if summary["table_rows"] else ", so the table is a header alone"
        sentences.append(f"No row matched{outcome}.")
    if summary.get("peek"):
        sentences.append(
            f"Only the first {counted(rows['read'], 'row')} were read, which gave the types. "
            "The rest is unchecked."
        )
    if rows["rejected"]:
        among = " among the parsed lines" if summary["shortcut"] else ""
        sentences.append(
            f"{counted(rows['rejected'], 'reject')}{among}; see {locate('rejects.csv')}."
        )
    if allowed := summary.get("check", {}).get("allowed_violations"):
        sentences.append(
            f"{counted(allowed, 'violation')} in {counted(summary['violations']['rows'], 'row')}, "
            f"within max_violations; see {locate('violations.csv')}."
        )
    if rows["skipped"]:
        sentences.append(
            f"Skipped {counted(rows['skipped'], 'line')} without a row; see {locate('files.csv')}."
        )
    if rows.get("replaced"):
        sentences.append(
            f"Left out {counted(rows['replaced'], 'row')} for another with the same key, from "
            f"which {rows['replaced_and_differed']:,} differed."
        )
    if rows["unkeyed"]:
        sentences.append(
            f"{counted(rows['unkeyed'], 'row')} with an empty value collided with nothing."
        )
    for column, cells in summary.get("missing_values", {}).items():
        sentences.append(f"In {column}, {counted(cells, 'cell')} such as NA counted as empty.")
    for column, pattern in summary.get("date_patterns", {}).items():
        sentences.append(
            f"In {column}, dates are read as {pattern}, the only pattern that fits them."
        )
    if marks := summary.get("marks_in_text"):
        sentences.append(_marks_in_text(marks))
    for column, cells in summary.get("emptied", {}).items():
        sentences.append(
            f"In {column}, try_cast could not read {counted(cells, 'cell')}, now empty."
        )
    for column, (wanted, cell) in summary.get("equal_numbers", {}).items():
        sentences.append(
            f"In {column}, {cell!r} matched {wanted!r} as an equal number. If they differ, set "
            f"{setting('types', {column: 'text'})}."
        )
    for column, similar in summary.get("similar_keys", {}).items():
        first = "; ".join(" and ".join(map(repr, keys)) for keys in similar["first"])
        sentences.append(
            f"In {column}, keys that differ only in letter case, width or a last full stop are "
            f"counted apart ({counted(similar['count'], 'set')}): {first}."
        )
    for change, verb in (("added", "new"), ("removed", "old")):
        if columns := summary.get("diff", {}).get(f"columns_{change}"):
            sentences.append(f"Not compared, since only the {verb} side has it: {listed(columns)}.")
    if export := summary.get("export"):
        sentences += _of_an_export(export)
    for lookup, count in summary.get("unmatched", {}).items():
        sentences.append(f"{counted(count, 'row')} had no match in {lookup}.")
    if (layouts := summary.get("layout_count", 0)) > 1:
        sentences.append(
            f"The files have {layouts:,} different layouts; see {locate('layouts.csv')}."
        )
    for column, files in summary.get("absent_columns", {}).items():
        sentences.append(
            f"No row of {counted(files, 'file')} has {column}; see `aliases` and `optional`."
        )
    if missing := hours.get("missing"):
        sentences.append(f"No file for {_hours(missing)}.")
    elif gaps := summary.get("not_on_server"):
        sentences.append(f"The server lacks {counted(len(gaps), 'file')}: {listed(gaps, 3)}.")
    if doubled := hours.get("doubled"):
        sentences.append(f"Two or more files, summed, for {_hours(doubled)}.")
    if partly := summary.get("coverage", {}).get("partly_covered"):
        period = summary["coverage"]["every"]
        buckets = [
            f"{_bucket(bucket['bucket'], period)} ({covered_part(bucket)})" for bucket in partly
        ]
        sentences.append(
            f"Input for only part of {counted(len(partly), 'time bucket')}: {listed(buckets, 3)}."
        )
    if twins := [f"{copy} = {original}" for copy, original in summary["duplicates"].items()]:
        sentences.append(f"Duplicate files, each counted: {listed(twins)}.")
    if copies := [
        f"{copy} (in {kept})" for copy, kept in summary.get("skipped_duplicates", {}).items()
    ]:
        sentences.append(f"Duplicate files, whose rows are counted once: {listed(copies)}.")
    if outputs := summary.get("own_outputs"):
        sentences.append(outputs_left_out(outputs))
    if waiting := summary.get("waiting"):
        sentences.append(f"A last line without its line end is not yet counted: {listed(waiting)}.")
    if unread := summary.get("manifest", {}).get("unread"):
        sentences.append(f"In the manifest and on disk, but not in the dataset: {listed(unread)}.")
    return [
        *sentences,
        *summary.get("notes", []),
        *summary.get("command_notes", []),
        *summary.get("doubts", []),
    ]


def _of_an_export(export: dict[str, Any]) -> Iterator[str]:
    if (rejected := export.get("rejected")) and rejected["rows"]:
        yield f"{counted(rejected['rows'], 'failing row')} went to {rejected['to']} instead."
    if foreign := export["foreign"]:
        yield (
            f"{export['to']} also has Parquet files that are not this export's, which readers "
            f"will take for part of it: {listed(foreign, 3)}."
        )


def _marks_in_text(mark_by_column: dict[str, str]) -> str:
    marks = sorted(set(mark_by_column.values()))
    spelt = ", ".join(f"'{mark}'" for mark in marks)
    types = setting("types", dict.fromkeys(mark_by_column, "text"))
    return (
        f"In {listed(list(mark_by_column))}, {spelt} is a value, though among the file's numbers "
        f"it stands for none. If it does here too, set the dataset's {setting('missing', marks)}. "
        f"If not, set {types}."
    )


def outputs_left_out(paths: list[str]) -> str:
    return f"Left out what tallyflow wrote: {listed(paths)}. To read such a file, name it in full."


def hour_spans(hours: list[str]) -> dict[str, int]:
    """Return each unbroken run of the hours, from its start to its end, with its length."""
    starts = (int(datetime.fromisoformat(hour).timestamp()) for hour in hours)
    spans = {}
    for start, end in joined((hour, hour + HOUR) for hour in starts):
        first, last = datetime.fromtimestamp(start, UTC), datetime.fromtimestamp(end, UTC)
        until = f"{last:%H:%M}" if last.date() == first.date() else f"{last:%Y-%m-%d %H:%M}"
        spans[f"{first:%Y-%m-%d %H:%M} to {until} UTC"] = (end - start) // HOUR
    return spans


def _hours(hours: list[str]) -> str:
    return f"{counted(len(hours), 'hour')}: {listed(list(hour_spans(hours)), 3)}"


def covered_part(bucket: dict[str, Any]) -> str:
    """Return how much of a time bucket has input, as in "14 of 24 hours"."""
    unit = next(unit for unit in ("hours", "minutes", "seconds") if unit in bucket)
    return f"{bucket[unit]} of {bucket['of']} {unit}"


def _bucket(start: str | int, period: str) -> str:
    if period == "weekday":
        return f"weekday {start}"
    if isinstance(start, int):
        return f"{start:02}:00"
    day, _, clock = start.partition("T")
    return f"{day} {clock[:5]}" if period in ("hour", "minute") else day


def log_lines(summary: dict[str, Any]) -> list[str]:
    """Return the warnings, with every span of hours that they abridge."""
    hours = summary.get("hours", {})
    odd = [
        f"{kind} hours: {span}"
        for kind in ("missing", "doubled")
        for span in hour_spans(hours.get(kind, []))
    ]
    return warnings(summary) + odd
