import json

import pytest

from reference.experiments.claims import Deviations, adapted, claim
from reference.experiments.engine import claims_file
from reference.experiments.study import Page
from tests.experiments.support import (
    STORED,
    results,
    run,
)

CLAIM = {"id": "a", "claim": "b", "scale": "quick", "measured": 1, "interval": None, "verdict": ""}


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_a_partial_run_replaces_only_its_own_figures_claims(tmp_path, encoding):
    def record(figure, *ids):
        claims = [claim(id, "text", [1, 2, 3], above=0) for id in ids]
        claims_file.write(tmp_path, figure, "smoke", Page(None, None, claims, [f"about {ids}"]))
        path = tmp_path / "claims.json"
        path.write_text(
            path.read_text("utf-8"), encoding, newline="\r\n"
        )  # As an editor may save it.

    record("b", "old", "older")
    record("a", "other")
    record("b", "new")
    assert [c["id"] for c in claims_file.read(tmp_path)["claims"]] == ["other", "new"]
    text = (tmp_path / "claims.md").read_text("utf-8")
    assert "about ('other',)" in text and "old'" not in text


def holding(claim):
    return json.dumps({"version": 1, "claims": [CLAIM, claim]})


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("", "it is empty"),
        ("{", "not valid JSON"),
        ("[]", "this command did not write it"),
        ('{"mine": 1}', "this command did not write it"),
        ('{"version": 2, "claims": []}', "format 2,"),
        ('{"version": "1", "claims": []}', "format '1',"),
        ('{"version": 1}', 'no list of "claims"'),
        ('{"version": 1, "claims": [], "notes": []}', '"notes"'),
        (holding(3), 'claim 2 has no "id"'),
        (holding(CLAIM | {"measured": "1"}), "claim 2 has '1' for its \"measured\""),
        (holding(CLAIM | {"interval": [1]}), '"interval" of claim 2'),
        (holding(CLAIM | {"figure": None}), 'claim 2 has None for its "figure"'),
        (holding(CLAIM | {"shortfalls": 3}), 'claim 2 has 3 for its "shortfalls"'),
    ],
    ids=range(13),
)
def test_a_file_that_cannot_be_kept_is_refused_with_its_cause(text, cause, tmp_path, capsys):
    (tmp_path / "claims.json").write_text(text)
    assert run(tmp_path) == 1
    said = capsys.readouterr().err
    assert "claims.json" in said and cause in said
    assert results(tmp_path) == {"claims.json": text.encode()}
    assert not any(tmp_path.glob("runs/*.npz"))


@pytest.mark.parametrize("line_end", [b"\n", b"\r\n"])
def test_claims_in_format_1_are_kept_whole_and_their_page_is_updated(line_end, tmp_path):
    for name in "claims.json", "claims.md":
        lines = (STORED / name).read_bytes().splitlines()
        (tmp_path / name).write_bytes(line_end.join(lines))
    old = json.loads((STORED / "claims.json").read_bytes())
    report = Page(None, None, [claim("a", "b", [1], above=0)])
    claims_file.write(tmp_path, "new", "quick", report)
    document = claims_file.read(tmp_path)
    *kept, new = document["claims"]
    assert kept and kept == old["claims"] and document["notes"] == old["notes"] | {"new": ""}
    assert "options" not in new
    assert results(tmp_path).keys() == {"claims.json", "claims.md"}
    for text in b"## new", b"**Protocol:** not recorded", b"], percentile bootstrap |":
        assert text in results(tmp_path)["claims.md"]


def test_a_claim_has_its_reports_protocol_and_its_own_departures(tmp_path):
    plain = claim("plain", "text", [4, 5, 6], above=0)
    control = claim("control", "text", [4, 5, 6], above=0).under(adapted("a control"))
    report = Page(
        None, None, [plain, control], deviations=Deviations(shortfalls=("3 of 30 seeds",))
    )
    claims_file.write(tmp_path, "figure", "thesis", report)
    assert [(c["protocol"], c["shortfalls"]) for c in claims_file.read(tmp_path)["claims"]] == [
        ("as written", ["3 of 30 seeds"]),
        ("adapted: a control", ["3 of 30 seeds"]),
    ]
    text = (tmp_path / "claims.md").read_text("utf-8")
    assert text.count("**holds** |") == text.count("**holds** (adapted) |") == 1


def test_a_row_shows_its_own_runs_and_not_another_methods_seeds(tmp_path):
    page = Page(None, None, [claim("a", "text", [1, 2, 3], above=0)])
    claims_file.write(tmp_path, "figure", "thesis", page, "--seeds 20 --steps 5")
    assert "| thesis, `--steps 5` | 3 |" in (tmp_path / "claims.md").read_text("utf-8")
