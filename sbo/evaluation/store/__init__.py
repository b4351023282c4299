"""The SQLite file that keeps a study. Its format is described in docs/reference/store.md."""

from sbo.evaluation.store.file import Store, read_store
from sbo.evaluation.store.sql import StoreError

__all__ = ["Store", "StoreError", "read_store"]
