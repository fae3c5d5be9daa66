import io

import numpy as np
import pytest

from reference.beyond import four_rooms
from reference.beyond.four_rooms import FourRooms
from tests.support import assert_close, assert_identical


def test_a_plane_fits_one_room_exactly_and_the_best_for_all_four_is_flat():
    states, targets = four_rooms.table()
    assert_close(states[0, 9], [0.9, -0.9, 1])
    assert_close(states[:5, 5:] @ [1, -1, 0], targets[:5, 5:])
    assert_close(four_rooms.best_fixed(), [0, 0, 1])


def test_visits_last_as_long_as_asked_and_end_through_either_door():
    states, targets = FourRooms(8, rng=0).take(80_000)
    crossed = np.diff(np.sign(states[:, :2]), axis=0) != 0
    assert not crossed.all(axis=1).any()
    assert crossed.mean(axis=0) == pytest.approx([1 / 16] * 2, rel=0.05)
    cells, counts = np.unique(np.c_[states, targets].round(9), axis=0, return_counts=True)
    table = np.dstack(four_rooms.table()).reshape(100, 4)
    assert_close(cells, np.unique(table.round(9), axis=0))
    assert counts == pytest.approx(800, rel=0.2)


def test_a_saved_stream_goes_on_where_it_was():
    stream, file = FourRooms(3, seeds=[4, 5]), io.BytesIO()
    stream.take(13)
    stream.save(file)
    expected = FourRooms(3, seeds=[4, 5]).take(40)[0][:, 13:]
    assert_identical(FourRooms.load(file).take(27)[0], expected)


def test_a_dwell_below_one_step_is_refused():
    with pytest.raises(ValueError, match="dwell"):
        FourRooms(0.9)
