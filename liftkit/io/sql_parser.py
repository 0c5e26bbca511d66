"""Finding the tables and columns that a SQL query reads, with duckdb's parser."""

import json
from dataclasses import dataclass, field
from functools import lru_cache
from typing import Any

from liftkit.errors import DataError
from liftkit.io.duckdb import Database


@dataclass
class ParsedQuery:
    tables: list[str] = field(default_factory=list)  # once for each mention, without the query's own CTEs
    columns: list[str] = field(default_factory=list)  # every name that may be a column's
    uses_all_columns: bool = False  # whether it also reads columns without naming them, as `*` does
    has_window: bool = False

    def visit(self, node: Any, ctes: frozenset[str] = frozenset()) -> None:
        """Walk duckdb's syntax tree. `ctes` are the CTEs that this node can see."""
        if isinstance(node, dict):
            for cte in node.pop("cte_map", {}).get("map", []):
                self.visit(cte, ctes)
                ctes |= {cte["key"].lower()}
            kind, path = node.get("type"), node.get("qualified_name", {}).get("path", [])
            if kind == "RECURSIVE_CTE_NODE":
                ctes |= {node["cte_name"].lower()}
            if kind == "BASE_TABLE" and (len(path) > 1 or path[0].lower() not in ctes):
                self.tables.append(path[-1])
            # duckdb parses the `a` of `a.upper()` as a function's schema.
            self.columns += [*node.get("column_names", []), *node.get("using_columns", []), *path[:-1]]
            is_implicit = node.get("ref_type") == "NATURAL" or "column_name_alias" in node
            self.uses_all_columns |= is_implicit or kind in ("STAR", "POSITIONAL_REFERENCE", "PIVOT")
            self.has_window |= node.get("class") == "WINDOW"
        for child in node.values() if isinstance(node, dict) else node if isinstance(node, list) else ():
            self.visit(child, ctes)


@lru_cache
def parse_query(query: str) -> ParsedQuery:
    connection = Database(spills=False, confined=True).connection
    sql = "SELECT json_serialize_sql(?, skip_null := true, skip_empty := true)"
    try:
        tree = json.loads(connection.sql(sql, params=[query]).fetchall()[0][0])
        (parsed := ParsedQuery()).visit(tree)
    except RecursionError:
        raise DataError("The query is nested too deeply. Compute part of it as a column first.") from None
    if tree.get("error_type") == "parser":
        raise DataError(f"Could not read the query: {tree['error_message']}.", code="bad_sql")
    if len(tree.get("statements", [])) != 1:
        raise DataError("The query must be one SELECT statement.", code="bad_sql")
    return parsed
