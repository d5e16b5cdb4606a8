"""Defines the job that describes the columns of unknown files."""

from typing import Literal

from pydantic import Field

from tallyflow.config.jobs.base import RowJob


class Profile(RowJob):
    """Describes every column, tells which files differ in layout, and drafts a schema."""

    kind: Literal["profile"]
    max_distinct: int = Field(default=100_000, ge=1, le=2_000_000)
    """Up to this many different values of a column are counted; in wide files, 2 million over all columns."""
