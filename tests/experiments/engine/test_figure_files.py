import io
from xml.etree import ElementTree

import matplotlib.style
import numpy as np
import pandas as pd
import pytest
from matplotlib.figure import Figure

from reference.experiments import drawing
from reference.experiments.engine import figure_files
from reference.experiments.study import Page


def read(figure):
    return pd.read_csv(io.BytesIO(figure_files.points("figure_x", figure)))


def test_the_file_holds_the_drawn_mean_its_interval_and_the_names_of_shared_axes():
    left, right = (figure := Figure()).subplots(1, 2, sharey=True)
    left.set(ylabel="Loss, in γ")
    right.set(title="Late\n3 seeds", xlabel="Step")
    drawing.band(right, np.array([25_000_001]), np.array([[-1.0], [-2], [-3]]), "OML", "k")
    drawing.level(right, 0.5, "Bound")
    point, level = read(figure).to_numpy().tolist()
    assert point[:7] == ["figure_x", "Late", "OML", "Step", 25_000_001, "Loss, in γ", -2]
    assert point[7:] == pytest.approx([-2 - 4.302653 / 3**0.5, -2 + 4.302653 / 3**0.5])
    assert (level[2], level[6]) == ("Bound", 0.5) and np.isnan(level[4])


@pytest.mark.parametrize("text", ["=1+1", "+1+1", "-1+1", "@SUM(A1)", "\t=1+1", "\r=1+1"])
def test_text_is_never_a_formula(text):
    axes = (figure := Figure()).subplots()
    drawing.note(axes, [text, 'a, "b"'], 0, 1)
    assert read(figure).method.tolist() == [f"'{text.strip()}", 'a, "b"']


def small_image(format):
    with matplotlib.style.context(figure_files.STYLE):
        figure = Figure((2, 2), dpi=110)
        axes = figure.subplots()
        axes.set(title="γ and ω", xticks=[], yticks=[])
        axes.plot([0, 1])
        return figure_files.image(figure, format)


@pytest.mark.parametrize("format", figure_files.FORMATS)
def test_our_files_repeat(format):
    assert small_image(format) == small_image(format)


def test_vector_files_hold_real_text():
    pdf, svg = small_image("pdf"), small_image("svg")
    assert b"/FontFile2" in pdf and b"/Type3" not in pdf and b"/Subtype /Image" not in pdf
    assert "γ and ω" in [node.text for node in ElementTree.fromstring(svg).findall(".//{*}text")]


def test_dollars_in_a_name_stay_text_beside_the_mathematics_of_a_logarithmic_axis():
    name = r"a$\b_$c"
    axes = Page(None).panels(name, name)
    drawing.curve(axes, np.arange(2), np.array([1e-3, 1e3]), name)
    axes.set(title=name, yscale="log")
    axes.set_xticks([0], [name])
    axes.legend()
    with matplotlib.style.context(figure_files.STYLE):
        svg = figure_files.image(axes.figure, "svg")
    texts = [node.text or "" for node in ElementTree.fromstring(svg).findall(".//{*}text")]
    assert texts.count(name) == 5 and not any("mathdefault" in text for text in texts)
