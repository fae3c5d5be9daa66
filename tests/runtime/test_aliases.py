"""Every name that has been released stays where programs look for it."""

import subprocess
import sys
from importlib import import_module
from pathlib import Path
from pkgutil import resolve_name

import pytest

import reference
from reference.runtime import aliases

PUBLIC = {
    "oml": "OML",
    "lwb": "LwB",
    "baselines": "OnlineSGD ERRLN RandomRLN",
    "generate_and_test": "GenerateAndTest",
    "proposals": "Draft",
    "osr": "OnlineSineRegression",
    "ten_state": "TenStateRing",
    "health": "OvershootWarning DivergenceWarning",
    "checkpoint": "CheckpointError",
    "bayes": "BayesFilter lower_bound",
    "rule_oml": "RuleOML",
    "gradient_rules": "Descent IDBD",
    "keyed_rule": "KeyedKalman",
    "head_rule": "HeadRule Sample Step",
    "recurrent_oml": "RecurrentOML",
    "ring_world": "RingWorld",
    "four_rooms": "FourRooms",
    "continual.baselines": "FineTuning Joint",
    "continual.ewc": "EWC",
    "continual.gem": "GEM",
    "continual.lwf": "LwF",
    "continual.progressive": "Progressive",
    "continual.rcl": "RCL",
    "continual.mbpa": "MbPA",
    "continual.metrics": "average_accuracy forgetting backward_transfer forward_transfer",
    "continual.idx": "read_folder",
    "crosscheck": "check assert_matches expected cases export compare replay specification "
    "Report OPERATIONS MISTAKES",
}
"""What the docs of release 0.1.0 list."""

TAUGHT = {
    "mlp": "Layer Network count_parameters he_normal initialize forward jvp vjp",
    "pln": "Rule predict predict_jvp predict_vjp descent update unclipped update_jvp error_slope "
    "update_vjp gain",
    "window": "Trace time_first runs_first forward loss select",
    "reverse_mode": "adjoints through_head gradient",
    "forward_mode": "MAX_SENSITIVITY Carry step directional_derivative feature_jacobian gradient",
    "adam": "BLOCK_BYTES FLUSH_EVERY Moments start step",
    "verifier": "verify is_ahead is_finite accepts look",
    "interference": "SAMPLES MAX_AMPLITUDE Samples draw_task draw_transform transform learn "
    "mean_squared_errors",
    "representation": "active_share dead_share overlap",
}
"""All that the modules of its reading guide defined."""


def test_every_released_path_imports_in_a_new_process_with_no_warning():
    lines = [
        f"from reference.{m} import {', '.join(names.split())}"
        for m, names in (PUBLIC | TAUGHT).items()
    ]
    lines += [
        f"import reference.{m}; reference.{m}.{names.split()[0]}" for m, names in PUBLIC.items()
    ]
    lines.append(f"from reference import *; {', '.join(reference.__all__)}")
    command = [sys.executable, "-W", "error", "-c", "\n".join(lines)]
    result = subprocess.run(command, cwd=Path(__file__).parents[2], capture_output=True, text=True)
    assert (result.returncode, result.stderr) == (0, "")


@pytest.mark.parametrize("module", PUBLIC)
def test_a_released_name_is_the_object_in_its_real_module(module):
    for name in PUBLIC[module].split():
        found = getattr(import_module(f"reference.{module}"), name)
        assert not callable(found) or found is vars(sys.modules[found.__module__])[name]


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize(("path", "home"), aliases.HOMES.items())
def test_an_alias_is_the_same_object_as_its_home(path, home):
    expected, (parent, _, name) = (
        resolve_name(f"reference.{home}"),
        f"reference.{path}".rpartition("."),
    )
    exec(f"from {parent} import {name} as found", names := {})
    assert names["found"] is expected
    if ":" not in home:
        assert import_module(f"reference.{path}") is expected
        assert expected.__name__ == expected.__spec__.name == f"reference.{home}"


def test_the_package_offers_the_thesiss_learners_and_streams():
    names = "OML LwB OnlineSGD ERRLN RandomRLN OnlineSineRegression TenStateRing meta_gradient"
    assert set(names.split()) <= set(reference.__all__)
    assert [getattr(reference, name).__name__ for name in reference.__all__] == reference.__all__


def test_an_unknown_name_is_still_an_error():
    for module in "reference", "reference.oml":
        for name in "absent", "_absent", "look":
            with pytest.raises(AttributeError, match=f"'{module}' has no attribute '{name}'"):
                getattr(import_module(module), name)
    for module in "reference.absent", "reference.OML", "reference.runtime.bayes", "ring_world":
        with pytest.raises(ModuleNotFoundError):
            import_module(module)


def test_a_star_import_brings_a_modules_own_names_and_its_aliases():
    exec("from reference.osr import *", names := {})
    assert {"OnlineSineRegression", "encode"} <= names.keys()
