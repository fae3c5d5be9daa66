import io

import numpy as np
import pandas as pd
import pytest

from reference.experiments import drawing, figure_csv


def read(figure):
    return pd.read_csv(io.BytesIO(figure_csv.content("figure_x", figure)))


def test_the_file_holds_the_drawn_mean_its_interval_and_the_names_of_shared_axes():
    figure, ((left, right),) = drawing.new_figure("", "", columns=2, sharey=True)
    left.set(ylabel="Loss, in γ")
    right.set(title="Late\n3 seeds", xlabel="Step")
    drawing.band(right, np.array([25_000_001]), np.array([[-1.0], [-2], [-3]]), "OML")
    drawing.level(right, 0.5, "Bound")
    point, level = read(figure).to_numpy().tolist()
    assert point[:7] == ["figure_x", "Late", "OML", "Step", 25_000_001, "Loss, in γ", -2]
    assert point[7:] == pytest.approx([-2 - 4.302653 / 3**0.5, -2 + 4.302653 / 3**0.5])
    assert (level[2], level[6]) == ("Bound", 0.5) and np.isnan(level[4])


@pytest.mark.parametrize("text", ["=1+1", "+1+1", "-1+1", "@SUM(A1)", "\t=1+1", "\r=1+1"])
def test_text_is_never_a_formula(text):
    figure, ((axes,),) = drawing.new_figure("", "")
    figure_csv.note(axes, [text, 'a, "b"'], 0, 1)
    assert read(figure).method.tolist() == [f"'{text.strip()}", 'a, "b"']
