import ast

from tests.mutation.__main__ import ROOT, TESTS, files_for
from tests.mutation.mutants import mutants

SOURCE = "def f(a: X[1], b):\n    a -= abs(a @ b)\n    return a + 2\n"


def test_products_are_swapped_and_transposed_and_terms_dropped():
    changes = {
        mutant.name.split(" -> ")[1].removesuffix(" in a + 2")
        for mutant in mutants(ast.parse(SOURCE))
    }
    products = {"b @ a", "a.mT @ b", "a @ b.mT"}
    assert changes == products | {"a += abs(a @ b)", "pass", "a @ b", "a - 2", "a", "2", "3"}


def test_a_mutant_changes_one_place_in_a_copy():
    tree = ast.parse(SOURCE)
    (swap,) = (mutant for mutant in mutants(tree) if mutant.name == "f: a @ b -> b @ a")
    assert ast.unparse(swap.applied(tree)) == SOURCE.strip().replace("a @ b", "b @ a")
    assert ast.unparse(tree) == SOURCE.strip()


def test_the_table_has_every_flat_module_and_names_only_what_exists():
    assert {path.stem for path in ROOT.glob("reference/[a-z]*.py")} <= TESTS.keys()
    for module in TESTS:
        assert ROOT.joinpath("reference", *module.split(".")).with_suffix(".py").exists()
        assert [path for path in files_for(module) if not path.exists()] == []
