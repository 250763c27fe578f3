"""The scripts in benchmarks/ and tools/, most of which are too slow for the tests to run."""

import ast
import pkgutil
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[1]
SCRIPTS = sorted([*ROOT.glob("benchmarks/*.py"), *ROOT.glob("tools/**/*.py")])


def list_product_imports(script):
    return [
        f"{node.module}.{alias.name}"
        for node in ast.walk(ast.parse(script.read_text("utf-8")))
        if isinstance(node, ast.ImportFrom) and node.module.split(".")[0] == "ehrtool"
        for alias in node.names
    ]


@pytest.mark.parametrize(
    "script", list(filter(list_product_imports, SCRIPTS)), ids=lambda p: p.name
)
def test_script_imports_only_names_that_exist(script):
    for name in list_product_imports(script):
        assert pkgutil.resolve_name(name) is not None
