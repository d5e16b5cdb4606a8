"""Loads YAML with every value as text."""

import re
from collections.abc import Hashable
from typing import Any, ClassVar

import yaml

MERGE = "tag:yaml.org,2002:merge"


class TextLoader(yaml.CSafeLoader):
    """Keeps every scalar as text, so that `no`, `01234` and `23:00` stay what they say."""

    yaml_implicit_resolvers: ClassVar[dict[Any, Any]] = {"<": [(MERGE, re.compile("^<<$"))]}  # type: ignore[misc]

    def construct_mapping(self, node: yaml.MappingNode, deep: bool = False) -> dict[Hashable, Any]:
        seen = set()
        for key, _ in node.value:
            if key.tag != MERGE and str(key.value) in seen:
                problem = f"the key {key.value!r} is given twice"
                raise yaml.MarkedYAMLError(problem=problem, problem_mark=key.start_mark)
            seen.add(str(key.value))
        return super().construct_mapping(node, deep)
