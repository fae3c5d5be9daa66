import numpy as np
import pytest

from reference.experiments import catalog, options, tuning
from reference.experiments.run_setup import RunSetup
from reference.experiments.store import Store


@pytest.mark.parametrize(
    ("figure", "used"),
    [
        ("figure_4_5", {"--seeds 2", "--steps 750", "--width 5", "--backend cupy", "--set k=3"}),
        ("figure_1_1", {"--seeds 2", "--steps 750"}),
        ("figure_permuted", {"--seeds 2", "--width 5", "--data 'my images'"}),
    ],
)
def test_an_option_counts_only_for_the_figures_that_it_changes(figure, used, tmp_path):
    (folder := tmp_path / "my images").mkdir()
    for part in "train", "t10k":
        for kind, array in ("images", np.ones((100, 4, 4))), ("labels", np.arange(100) % 10):
            header = np.array([0x800 + array.ndim, *array.shape], ">u4")
            content = header.tobytes() + array.astype(np.uint8).tobytes()
            (folder / f"{part}-{kind}-idx{array.ndim}-ubyte").write_bytes(content)
    module = catalog.load([figure])[figure]
    setup = RunSetup(Store(tmp_path), "smoke", "cupy", folder, 2, 750, 5, overrides={"k": 3})
    tuning.look_up(catalog.searches([module], setup), setup, None)
    effects = options.effects(module, setup)
    assert len(effects) == 6 and {option for option in effects if effects[option]} == used
