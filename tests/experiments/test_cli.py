"""The command line, as a user meets it."""

import json

import pytest

from reference.experiments.cli import main
from tests.experiments.support import check_numbers, results


def test_the_smoke_run_draws_every_figure_and_judges_its_claims(tmp_path):
    assert main(["--scale", "smoke", "--out", str(tmp_path)]) == 0
    figures = [f"figure_{number}" for number in ("4_3", "4_4", "4_5", "5_2", "6_1")]
    files = {f"{figure}.{suffix}" for figure in figures for suffix in ("png", "csv")}
    summaries = {"figure_4_3.summary.png", "figure_4_4.summary.png"}
    assert set(results(tmp_path)) == {"claims.json", "claims.md", *summaries, *files}
    for figure in figures:
        check_numbers(tmp_path, figure)
    written, text = json.loads(results(tmp_path)["claims.json"]), results(tmp_path)["claims.md"]
    assert written["version"] == 1
    assert {claim["figure"] for claim in written["claims"]} == set(figures)
    assert len({claim["id"] for claim in written["claims"]}) == len(written["claims"])
    for claim in written["claims"]:
        assert claim.keys() >= {"id", "claim", "scale", "measured", "interval", "verdict"}
        assert claim["id"].encode() in text
    assert (tmp_path / "runs" / ".gitignore").read_text() == "*\n"


def test_the_thesis_scale_estimates_before_it_starts(tmp_path, capsys):
    options = [
        "--scale",
        "thesis",
        "--methods",
        "OML",
        "--width",
        "4",
        "--set",
        "learning_rate=0.1",
        "--tune",
    ]
    assert main(["figure_4_3", "figure_5_2", *options, "--estimate", "--out", str(tmp_path)]) == 0
    printed = capsys.readouterr()
    assert "Estimate: 40 trainings" in printed.out  # 30 seeds, 8 trials and a final of 2.
    assert "Skipping figure_5_2" in printed.err
    assert not any(tmp_path.glob("runs/*.npz"))


@pytest.mark.parametrize(
    ("options", "message"),
    [
        (["figure_43"], "try figure_4_"),
        (["--scale", "huge"], "--scale"),
        (["--seeds", "0"], "--seeds"),
        (["--seeds", "1e7"], "the limit is 10,000"),
        (["--steps", "1e30"], "the limit is"),
        (["--width", "3e4"], "the limit is"),
        (["--steps", "1.5"], "--steps"),
        (["--width", "1e6"], "the limit is"),
        (["--methods", "OML,MAML"], "--methods MAML"),
        (["--set", "momentum=1"], "--set momentum"),
        (["figure_4_3", "--set", "k=0"], "k must be at least 1"),
        (["--set", "k=10"], "what OML-k5 stands for"),
        (["figure_rates", "--set", "learning_rate=1e-3"], "--set learning_rate would change"),
        (["figure_generators", "--methods", "gradient", "--set", "proposal=prune"], "stands for"),
        (["figure_permuted", "--set", "learning_rate=1"], "no learner here"),
        (["--sweep", "betas={1,2},3"], "the value {1,2} is not"),
        (["--set", "k=1j"], "the value 1j is not"),
        (["--stream", "absent:Mine"], "there is no module absent in"),
        (["--redraw"], "found no data"),
        (["--set", "k"], "NAME=VALUE"),
        (["--format", "gif"], "--format"),
        (["--learner", "mine"], "not MODULE:CLASS"),
        (["--learner", "absent.mine:Mine"], "there is no module absent.mine in"),
        (["--learner", "json:Mine"], "there is no class Mine in"),
        (["--learner", "mine:Mine", "--scheduler", "x"], "cannot go with --scheduler"),
        (["--sweep", "k="], "NAME=VALUE,VALUE"),
        (["--sweep", "k=5,0"], "--sweep k=0: k must be at least 1"),
        (["--sweep", "momentum=1,2"], "--sweep momentum"),
        (["figure_4_5", "--sweep", "k=1,2"], "in Figure 4.3, 5.2 or 6.1"),
        (["figure_4_3", "--methods", "OML", "--sweep", "buffer_size=9"], "--sweep buffer_size"),
        (["--sweep", "k=1", "--sweep", "l1=1"], "one setting"),
        (["--sweep", "l1=1", "--set", "l1=1"], "one setting"),
        (["--workers", "2", "--scheduler", "x"], "not allowed with"),
    ],
)
def test_misuse_is_named_before_anything_is_written(options, message, tmp_path, capsys):
    with pytest.raises(SystemExit) as stopped:
        main([*options, "--out", str(tmp_path / "out")])
    assert stopped.value.code == 2 and message in capsys.readouterr().err
    assert not (tmp_path / "out").exists()


def test_a_skipped_figure_and_an_ignored_tune_are_named(tmp_path, capsys):
    figures = ["figure_tug_of_war", "figure_maml", "--methods", "MAML"]
    assert main([*figures, "--tune", "--estimate", "--out", str(tmp_path)]) == 0
    assert capsys.readouterr().err.splitlines() == [
        "Skipping figure_tug_of_war: its methods are Tug of war.",
        "--tune changes nothing in figure_maml.",
    ]
