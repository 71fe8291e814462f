"""The one reader of users' tables, and the one writer of CSV files."""

from survite_bench.tables.read import read_table
from survite_bench.tables.write import write_csv

__all__ = ["read_table", "write_csv"]
