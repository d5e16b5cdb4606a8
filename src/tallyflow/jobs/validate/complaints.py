"""Puts a broken rule into plain words."""

from tallyflow.jobs.validate.rules import Rule

# By the rule's name in the standard.
COMPLAINTS = {
    "fieldsMatch": "{value}",
    "type": "{value} is not a valid {stated}",
    "required": "{value} counts as missing, but a value is required",
    "minimum": "{value} is below the minimum of {stated}",
    "maximum": "{value} is above the maximum of {stated}",
    "exclusiveMinimum": "{value} is not above {stated}",
    "exclusiveMaximum": "{value} is not below {stated}",
    "minLength": "{value} is shorter than the minimum length of {stated}",
    "maxLength": "{value} is longer than the maximum length of {stated}",
    "pattern": "{value} does not match the pattern {stated}",
    "enum": "{value} is not one of the allowed values",
    "categories": "{value} is not one of the categories",
    "unique": "{value} is not unique",
    "primaryKey": "{value} repeats a primary key",
    "uniqueKeys": "{value} repeats a unique key",
    "foreignKeys": "{value} is not a key of {stated}",
}


def complaint(rule: Rule, value: str) -> str:
    """Return what is wrong with a value that breaks the rule."""
    if rule.name == "required" and not value:
        return "a value is required"
    return COMPLAINTS[rule.name].format(value=value or "an empty cell", stated=rule.stated)
