import pytest

from reference.experiments.engine import catalog
from reference.experiments.engine.jobs import Training
from reference.experiments.engine.options import Options
from reference.experiments.engine.plan import typed
from reference.experiments.engine.tasks import WHOLE, effects
from tests.experiments.support import plan, write_images


@pytest.mark.parametrize(
    ("figure", "used"),
    [
        ("figure_4_5", {"--seeds 2", "--steps 750", "--width 5", "--backend cupy", "--set k=3"}),
        ("figure_1_1", {"--seeds 2", "--steps 750"}),
        ("figure_permuted", {"--seeds 2", "--width 5", "--data 'my images'"}),
    ],
)
def test_an_option_counts_only_for_the_figures_that_it_changes(figure, used, tmp_path):
    data = write_images(tmp_path / "my images")
    sizes = {"seeds": 2, "steps": 750, "width": 5, "data": data, "backend": "cupy"}
    found = effects(figure, Options(scale="smoke", settings={"k": 3}, **sizes))
    assert len(found) == 6 and {option for option in found if WHOLE in found[option]} == used


@pytest.mark.parametrize("figure", catalog.groups())
def test_set_changes_a_figures_runs_only_if_it_reaches_one_of_its_methods(figure):
    changed = plan(figure, scale="smoke", settings={"learning_rate": 0.0123})
    reaches = any(map(changed.overrides, changed.methods.values()))
    assert (changed.fingerprint() != plan(figure, scale="smoke").fingerprint()) == reaches


def test_set_cannot_give_the_verifiers_audit_other_inputs_than_its_stream():
    with pytest.raises(ValueError, match="--set encoding would change"):
        plan("figure_verifier", settings={"encoding": "raw"}).check()


def test_set_of_l1_leaves_the_search_for_an_interference_head_whole():
    searches = plan("figure_4_4", settings={"l1": 0.5}).searches("Online-SGD")
    assert searches[""].stages[-1] == {"l1": (0.5,)}
    assert len(searches["interference"].stages[0]["l1"]) == 4


@pytest.mark.parametrize("figure", catalog.groups())
def test_each_method_can_be_asked_for_alone(figure):
    every = plan(figure).study.methods
    for name in {typed(name, x) for name, x in every.items() if not x.is_yardstick}:
        chosen = plan(figure, methods=name.split(",")).methods
        assert {typed(x, every[x]) for x in chosen if not every[x].is_yardstick} == {name}


@pytest.mark.parametrize("given", [{}, {"max_gain": 2.0}])
def test_every_head_of_equation_4_5_is_bare_unless_set_guards_it(given):
    figures = catalog.expand(
        ["thesis", "figure_optimality", "figure_generators", "figure_appendix_a"]
    )
    jobs = [job for x in figures for job in plan(x, scale="smoke", settings=given).jobs()]
    learners = [job.start()[0] for job in jobs if isinstance(job, Training)]
    heads = [getattr(each, "rule", each) for each in learners]
    gains = {type(head).__name__: head.max_gain for head in heads if hasattr(head, "max_gain")}
    assert gains.keys() >= {"OML", "LwB", "ERRLN", "Unverified", "Descent", "RecurrentOML"}
    assert set(gains.values()) == {given.get("max_gain")}
