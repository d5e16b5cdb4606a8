"""Respells the settings that a message offers, for an interface that does not take YAML.

A message has each between backticks, as `wording.setting` writes it, or as its key alone.
"""

import re
from collections.abc import Callable
from typing import Any

import yaml

from tallyflow.config.text_yaml import TextLoader

OFFERED = re.compile(r"(?:the (?:dataset|job)'s )?`([a-z_]+(?:\.[a-z_]+)?)(?:: ([^`\n]+))?`")

# Is given a key, perhaps with a dot, and its value or None. Returns None to leave it as it is.
Speller = Callable[[str, Any], str | None]


def respelled(message: str, spell: Speller) -> str:
    """Return the message with each setting as `spell` writes it."""

    def replacement(offered: re.Match[str]) -> str:
        try:
            value = yaml.load(offered[2] or "", TextLoader)
        except yaml.YAMLError:  # a user's own text
            return offered[0]
        spelt = spell(offered[1], value)
        return f"`{spelt}`" if spelt else offered[0]

    return OFFERED.sub(replacement, message)
