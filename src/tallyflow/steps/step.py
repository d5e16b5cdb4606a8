"""What a step is told."""

from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from tallyflow.planning.plan import Plan

LIGHT_MB = 1500


@dataclass
class Step:
    plan: Plan
    name: str  # the job, shard or dataset that it works on
    threads: int = 1
    mem_mb: int = LIGHT_MB
    log: Path = Path("/dev/null")
    facts: dict[str, Any] = field(default_factory=dict)  # go into its marker, for later steps
