import io
import re
from xml.etree import ElementTree

import pytest
from matplotlib.figure import Figure

from reference.experiments import figure_image
from reference.experiments.figure_image import MARKS
from tests.experiments.support import ROOT


def small_figure():
    figure = Figure((2, 2), dpi=110)
    axes = figure.subplots()
    axes.set(title="γ and ω", xticks=[], yticks=[])
    axes.plot([0, 1])
    return figure


@pytest.mark.parametrize("format", MARKS)
def test_our_files_repeat_and_are_told_from_those_that_a_user_draws(format):
    ours = figure_image.content(small_figure(), format)
    assert ours == figure_image.content(small_figure(), format)
    assert re.match(MARKS[format], ours, re.DOTALL)
    small_figure().savefig(theirs := io.BytesIO(), format=format)
    assert not re.match(MARKS[format], theirs.getvalue(), re.DOTALL)


def test_the_committed_images_are_known_as_ours():
    ours = [path.read_bytes() for path in ROOT.glob("plots/**/figure_*.png")]
    assert ours and all(re.match(MARKS["png"], image, re.DOTALL) for image in ours)


def test_vector_files_hold_real_text_and_a_pdf_with_notes_is_the_users():
    pdf, svg = (figure_image.content(small_figure(), format) for format in ("pdf", "svg"))
    assert b"/FontFile2" in pdf and b"/Type3" not in pdf and b"/Subtype /Image" not in pdf
    assert "γ and ω" in [node.text for node in ElementTree.fromstring(svg).findall(".//{*}text")]
    assert not re.match(MARKS["pdf"], pdf + b"9 0 obj (a note) endobj\n%%EOF\n", re.DOTALL)
