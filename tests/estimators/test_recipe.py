"""The first recipe of docs/recipes.md, as it is written."""

import csv
import re
from pathlib import Path

import numpy as np
import pytest

PAGE = (Path(__file__).parents[2] / "docs/recipes.md").read_text(encoding="utf-8")


@pytest.fixture
def recipe(tmp_path, monkeypatch):
    def run(rows, delimiter=","):
        with Path("rentals.csv").open("w", encoding="utf-8-sig", newline="") as file:
            writer = csv.writer(file, delimiter=delimiter)
            writer.writerows([["temperature", "weather", "rentals"], *rows])
        exec(re.search(r"```python\n(.*?)```", PAGE, re.DOTALL)[1], names := {})
        return names

    monkeypatch.chdir(tmp_path)
    return run


@pytest.mark.parametrize("delimiter", ",;\t")
def test_it_learns_from_a_spreadsheets_file(recipe, delimiter):
    rng, rows = np.random.default_rng(0), []
    for t in range(400):
        degrees, weather = rng.uniform(0, 30), rng.choice(["sun", "rain, heavy"])
        rows.append(
            ["" if t % 50 == 7 else degrees, weather, 10 * degrees + 200 * (weather == "sun")]
        )
    names = recipe([*rows, ["", "", ""]], delimiter)
    assert names["score"].get() < 25
    assert names["model"].predict_one({"temperature": 20, "weather": "sun"}) == pytest.approx(
        400, abs=20
    )


def test_spaces_make_no_new_kind_of_weather(recipe):
    names = recipe([[1, kind, 2] for kind in ("no sun", " no sun ", "no\u00a0sun", "", " ")])
    assert set(names["table"]["weather"]) == {"no sun", ""}


def test_a_file_with_no_rows_gets_no_score(recipe):
    with pytest.raises(ValueError, match="no rows"):
        recipe([])
