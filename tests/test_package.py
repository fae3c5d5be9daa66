"""The names that `reference` itself offers."""

import subprocess
import sys
from pathlib import Path

import pytest

import reference


def test_the_package_offers_the_thesiss_learners_and_streams():
    names = "OML LwB OnlineSGD ERRLN RandomRLN OnlineSineRegression TenStateRing meta_gradient"
    assert set(names.split()) == set(reference.__all__) <= set(dir(reference))
    assert [getattr(reference, name).__name__ for name in reference.__all__] == reference.__all__
    with pytest.raises(AttributeError, match="'reference' has no attribute 'absent'"):
        _ = reference.absent


def test_it_leaves_pythons_way_of_importing_alone():
    script = (
        "import sys; old = sys.meta_path[:]; from reference import *; print(old == sys.meta_path)"
    )
    root = Path(__file__).parents[1]
    assert subprocess.check_output([sys.executable, "-c", script], cwd=root).strip() == b"True"
