"""Reads tables as people save them, settles each column's type, and writes tables.

>>> import pandas as pd
>>> from emery.tables import infer_schema, read_table, write_table
>>> write_table(pd.DataFrame({"price": ["1,5", "?", "2,25"], "size": ["S", "s", "L"]}), "shop.csv")
>>> table = read_table("shop.csv")
>>> infer_schema(table).parse(table).to_dict("list")
{'price': [1.5, nan, 2.25], 'size': ['S', 'S', 'L']}
"""

from emery.tables._inference import infer_schema
from emery.tables._names import find_column
from emery.tables._reading import read_table
from emery.tables._schema import KINDS, Column, Schema
from emery.tables._writing import write_table

__all__ = ["KINDS", "Column", "Schema", "find_column", "infer_schema", "read_table", "write_table"]
