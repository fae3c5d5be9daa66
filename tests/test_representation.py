import numpy as np

from reference import representation
from tests.support import assert_close


def test_representation_statistics_by_hand():
    by_id = np.array([[[2, 0, 0, 0], [4, 8, 0, 0]], [[0, 2, 0, 0]] * 2, [[0, 0, 0, 0]] * 2], float)
    assert_close(representation.active_share(by_id), [3 / 8, 2 / 8, 0])
    assert_close(representation.dead_share(by_id), [2 / 4, 3 / 4, 1])
    assert_close(representation.overlap(by_id), (4 / 5 + 0 + 0) / 3)
    runs = np.stack([by_id, by_id / 100])  # Neither scale nor a leading axis changes anything.
    for statistic in representation.active_share, representation.dead_share, representation.overlap:
        assert_close(statistic(runs), [statistic(by_id)] * 2)
