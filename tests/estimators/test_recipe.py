"""The first recipe of docs/recipes.md, as it is written."""

import csv
import re
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

PAGE = (Path(__file__).parents[2] / "docs/recipes.md").read_text(encoding="utf-8")


@pytest.fixture
def recipe(tmp_path, monkeypatch):
    def run(rows, delimiter=",", header=("temperature", "weather", "rentals")):
        with Path("rentals.csv").open("w", encoding="utf-8-sig", newline="") as file:
            writer = csv.writer(file, delimiter=delimiter)
            writer.writerows([header, *rows])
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


@pytest.mark.parametrize("long_rows", [[0], [1], [2], [0, 1, 2]])
def test_a_row_with_more_values_than_the_header_is_refused(recipe, long_rows):
    rows = [[20, "sun", 1, 300] if t in long_rows else [20, "sun", 900] for t in range(3)]
    with pytest.raises((pd.errors.ParserError, pd.errors.ParserWarning), match=r"fields|header"):
        recipe(rows)


def test_a_separator_at_the_end_of_every_row_loses_no_value(recipe):
    table = recipe([[20, "sun", 900, ""], [5, "rain", 30, ""]])["table"]
    assert table.to_numpy().tolist() == [[20, "sun", 900], [5, "rain", 30]]


def test_other_columns_are_left_out(recipe):
    names = recipe([["Mon", 20, "sun", 900]], header=["day", "temperature", "weather", "rentals"])
    assert names["table"].to_numpy().tolist() == [[20, "sun", 900]]


@pytest.mark.parametrize("code", ["-9999", "-9999.0"])
def test_a_declared_code_reads_as_an_empty_cell(recipe, code):
    coded, empty = (
        recipe([[20, "sun", 900], [gap, "sun", 800], [5, "rain", gap]])["table"]
        for gap in (code, "")
    )
    assert coded.equals(empty) and coded["rentals"].tolist() == [900, 800]
