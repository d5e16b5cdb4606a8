"""Words the verdict that the report opens with, and its reasons. All of it fits the first screen."""

from collections.abc import Sequence
from typing import NamedTuple

from tallyflow.config.jobs.base import EMPTY_TABLE
from tallyflow.errors import shorten
from tallyflow.outputs.report_sections import Section
from tallyflow.wording import counted, listed

MOST_REASONS = 5
MOST_FINDINGS = 6  # shared between the failed checks
FINDINGS_OF_A_CHECK = 3
MOST_NOTES = 3
LONGEST_REASON = 200


class Reason(NamedTuple):
    """Holds one line of the verdict, with the place on the page that has the rest."""

    subject: str
    anchor: str
    text: str
    findings: Sequence[str] = ()


class ReportVerdict(NamedTuple):
    """Holds the overall outcome."""

    tone: str  # a class of the page's style
    headline: str
    detail: str
    reasons: list[Reason]
    notes: list[Reason]


def verdict_of(
    sections: list[Section], without_result: list[str], failures: list[str]
) -> ReportVerdict:
    """Return the verdict over the jobs. `failures` are the run's errors, other than failed checks."""
    checks = [section for section in sections if section.check]
    failed = [section for section in checks if section.has_failed]
    doubtful = [section for section in sections if section.problems and not section.has_failed]
    notes = _notes(sections)
    shown_notes = _at_most(notes, MOST_NOTES, "note")
    if failed or doubtful or without_result or failures:
        findings = min(FINDINGS_OF_A_CHECK, max(1, MOST_FINDINGS // max(1, len(failed))))
        reasons = [
            *(_why_not(section, findings) for section in failed),
            *(
                Reason("Error", "failures", _short(failure.partition("\n")[0]))
                for failure in failures
            ),
            *(_why_not(section, 0) for section in doubtful),
            *(Reason(title, "", "No result.") for title in without_result),
        ]
        unfinished = [*without_result, *(section.title for section in doubtful)]
        if failed:
            detail = f"{len(failed)} of {counted(len(checks), 'check')} failed."
        elif unfinished:
            detail = f"There is no whole and current result for: {listed(unfinished, 3)}."
        else:
            detail = "The last run failed."
        headline = "Failed" if failed else "Not finished"
        return ReportVerdict(
            "bad", headline, detail, _at_most(reasons, MOST_REASONS, "reason"), shown_notes
        )
    if checks:
        passed = {1: "The check", 2: "Both checks"}.get(len(checks), f"All {len(checks)} checks")
        headline, detail = "Passed", f"{passed} passed."
    else:
        headline, detail = "Complete", "Every job finished. No check was asked for."
    if notes:
        headline += ", with notes"
    reasons = _at_most(list(map(_why_passed, checks)), MOST_REASONS, "check")
    return ReportVerdict("warn" if notes else "good", headline, detail, reasons, shown_notes)


def _why_not(section: Section, findings: int) -> Reason:
    first = [_short(finding) for finding in section.check.get("first", [])[:findings]]
    return _about(section, " ".join(section.problems))._replace(findings=first)


def _why_passed(section: Section) -> Reason:
    summary, check, held = section.summary, section.check, []
    if "violations" in summary:
        rules, rows = counted(check["compared"], "rule"), counted(summary["rows"]["matched"], "row")
        allowed = check.get("allowed_violations")
        violations = (
            f"{counted(allowed, 'violation')}, within the allowance," if allowed else "No violation"
        )
        held.append(f"{violations} of {rules} in {rows}.")
    elif section.job.expected() == EMPTY_TABLE:
        held.append("The table is empty, as expected.")
    elif section.job.expected() is not None:
        figures = counted(check["compared"] - check.get("unchecked", 0), "figure")
        if tolerated := check.get("tolerated"):
            held.append(
                f"{figures} as expected, {tolerated:,} of them only within the tolerance of "
                f"{check['tolerance']}."
            )
        else:
            held.append(f"{figures} as expected.")
    if "manifest" in summary:
        held.append("The files match the manifest.")
    return _about(section, " ".join(held))


def _notes(sections: list[Section]) -> list[Reason]:
    """Return each warning once, under the first job that has it."""
    notes: dict[str, Reason] = {}
    for section in sections:
        for text in section.own_warnings:
            notes.setdefault(text, _about(section, text))
    return list(notes.values())


def _about(section: Section, text: str) -> Reason:
    return Reason(section.title, f"job-{section.name}", _short(text))


def _short(text: str) -> str:
    return shorten(text, LONGEST_REASON)


def _at_most(reasons: list[Reason], most: int, noun: str) -> list[Reason]:
    if len(reasons) <= most + 1:
        return reasons
    return [*reasons[:most], Reason("", "", f"And {len(reasons) - most:,} more {noun}s below.")]
