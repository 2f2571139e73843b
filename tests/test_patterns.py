"""Regular expressions must mean the same on every Python that the provider installs on."""

import importlib
import re
from pathlib import Path
from re import _parser

import pytest

import airflow_provider_fabric_lineage as package

SAFE_TO_REPEAT = {_parser.LITERAL, _parser.NOT_LITERAL, _parser.ANY, _parser.IN, _parser.ATOMIC_GROUP}


def patterns_in(value):
    if isinstance(value, re.Pattern):
        yield value
    elif isinstance(value, list | tuple | dict):
        for each in value.values() if isinstance(value, dict) else value:
            yield from patterns_in(each)


def misread_by_early_python(node):
    """Before 3.11.5, a possessive repeat keeps what a failed turn consumed, unless its group is atomic."""
    if not isinstance(node, list | tuple | _parser.SubPattern):
        return False
    if len(node) == 2 and node[0] is _parser.POSSESSIVE_REPEAT:
        body = node[1][2]
        if len(body) != 1 or body[0][0] not in SAFE_TO_REPEAT:
            return True
    return any(map(misread_by_early_python, node))


@pytest.mark.parametrize(("pattern", "misread"), [("x(a|(?:bc)*+)", True), ("(?>bc)*+", False), ("[bc]*+", False)])
def test_a_possessive_repeat_of_a_plain_group_is_found(pattern, misread):
    assert misread_by_early_python(_parser.parse(pattern)) is misread


def test_no_pattern_is_misread_by_the_python_of_debian_12():
    root = Path(package.__file__).parent
    paths = [path.relative_to(root.parent) for path in root.rglob("*.py") if b"re.compile(" in path.read_bytes()]
    names = [".".join(path.with_suffix("").parts) for path in paths]
    values = [value for name in names for key, value in vars(importlib.import_module(name)).items() if key[:2] != "__"]
    patterns = set(patterns_in(values))

    assert len(patterns) > 50
    assert [each.pattern for each in patterns if misread_by_early_python(_parser.parse(each.pattern, each.flags))] == []
