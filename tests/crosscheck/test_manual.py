import re
from pathlib import Path

from reference import crosscheck
from reference.crosscheck.families import find
from reference.crosscheck.options import CONVENTIONS

MANUAL = (Path(__file__).parents[2] / "docs" / "crosscheck.md").read_text("utf-8")


def test_the_manual_lists_every_public_name_operation_and_mistake():
    for name in (*crosscheck.__all__, *crosscheck.OPERATIONS, *CONVENTIONS):
        assert f"\n| `{name}`" in MANUAL or f"\n| `{name}(" in MANUAL, name
    table = re.search(r"\| In \| Names \|(.*?)\n\n", MANUAL, re.DOTALL)[1]
    assert sorted(re.findall(r"`(\w+)`", table)) == sorted(crosscheck.MISTAKES)


def test_the_manual_names_every_input():
    names = {name for operation in crosscheck.OPERATIONS for name in find(operation).contract}
    assert [name for name in names if f"`{name.format(i='i')}`" not in MANUAL] == []
