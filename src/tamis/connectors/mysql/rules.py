"""Which tables are followed, and what becomes of them: the config file."""

from collections.abc import Sequence
from fnmatch import fnmatchcase
from pathlib import Path
from typing import Any

import msgspec

from tamis.errors import IllegalArgumentError

TABLE_NAME = "_table"  # stands for the table's name among the columns of an id


class Rule(msgspec.Struct, frozen=True, forbid_unknown_fields=True, omit_defaults=True):
    """Everything but `fields` names columns as the table does."""

    match: str
    index: str | None = None
    drop: tuple[str, ...] = ()
    rename: dict[str, str] = {}
    id: tuple[str, ...] = ()
    routing: str | None = None
    pipeline: str | None = None
    analyzer: str | None = None
    fields: dict[str, dict[str, Any]] = {}
    settings: dict[str, Any] = {}

    def covers(self, table: str) -> bool:
        return table == self.match or fnmatchcase(table, self.match)

    def group_of(self, table: str) -> str:
        return self.index or table.lower()

    @property
    def joins_tables(self) -> bool:
        return self.index is not None and any(wildcard in self.match for wildcard in "*?[")


class Rules(msgspec.Struct, frozen=True, forbid_unknown_fields=True):
    """The first rule that covers a table applies to it. Without rules, every table is followed."""

    tables: tuple[Rule, ...] = msgspec.field(default=(), name="table")
    exclude: tuple[str, ...] = ()

    @classmethod
    def read(cls, path: Path) -> "Rules":
        try:
            return msgspec.toml.decode(path.read_text("utf-8-sig"), type=cls)
        except OSError as error:
            raise IllegalArgumentError(f"cannot read [{path}]: {error.strerror}") from None
        except (msgspec.DecodeError, UnicodeDecodeError) as error:
            raise IllegalArgumentError(f"cannot read [{path}] as a config file in TOML: {error}") from None

    @property
    def in_force(self) -> tuple[Rule, ...]:
        return self.tables or (Rule("*"),)

    def including(self, patterns: Sequence[str]) -> "Rules":
        return Rules((*self.tables, *map(Rule, patterns)), self.exclude)

    def rule_for(self, table: str) -> Rule | None:
        if any(fnmatchcase(table, pattern) for pattern in self.exclude):
            return None
        return next((rule for rule in self.in_force if rule.covers(table)), None)
