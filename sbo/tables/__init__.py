"""Results tables, read as people and tools write them, and written so that text stays text."""

from sbo.tables.reader import read_table
from sbo.tables.table import TableWarning
from sbo.tables.writer import write_table

__all__ = ["TableWarning", "read_table", "write_table"]
