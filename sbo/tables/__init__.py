"""Results tables, read as people and tools write them, and written so that text stays text."""

from sbo.tables.writer import write_table

__all__ = ["write_table"]
