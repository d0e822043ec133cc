"""RHEL 9 has SQLite 3.34, so our SQL must use nothing that came later."""

import ast
import re
from pathlib import Path

import bayesd

NEWER_SQL = re.compile(
    r"ON CONFLICT\s+DO|\bRETURNING\b|\bMATERIALIZED\b|DROP COLUMN|\)\s*STRICT\b|->>|\b(RIGHT|FULL)( OUTER)? JOIN"
    r"|DISTINCT FROM|\b(unixepoch|format|concat|concat_ws|string_agg|octet_length|unhex|timediff|if|jsonb\w*)\("
    r"|\b(ceil|floor|exp|ln|log|log2|log10|mod|pow|power|sqrt|sign|trunc)\("
    r"|CAST\(group_concat"  # of blobs, which it cuts at a zero byte
)


def test_no_statement_needs_a_newer_sqlite():
    nodes = (
        node for file in Path(bayesd.__file__).parent.rglob("*.py") for node in ast.walk(ast.parse(file.read_text()))
    )
    texts = [node.value for node in nodes if isinstance(node, ast.Constant) and isinstance(node.value, str)]
    sql = [text for text in texts if re.search(r"\b(SELECT|INSERT|UPDATE|DELETE|TABLE|WHERE|ORDER BY)\b", text)]
    assert len(sql) > 10
    assert [text for text in sql if NEWER_SQL.search(text)] == []
