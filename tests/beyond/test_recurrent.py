import numpy as np
from hypothesis import given

from reference.beyond import recurrent
from reference.mlp import Layer
from tests.beyond.test_gvf import cases
from tests.support import assert_close, random_like, thorough


@thorough
@given(cases)
def test_the_recurrence_obeys_the_adjoint_identity(case):
    path, (out,) = case.trace.path, random_like([case.layer], case.rng)
    grad_states = case.rng.normal(size=path.agent_states.shape)
    recurrent.vjp(case.layer, path, grad_states, out)
    pushed = np.vdot(recurrent.jvp(case.layer, path, case.d_layer), grad_states)
    assert_close(pushed, sum(map(np.vdot, out, case.d_layer)))


@thorough
@given(cases)
def test_the_recurrences_tangent_takes_a_leading_axis_of_runs(case):
    path = case.trace.path
    batched = recurrent.Path(*(np.stack([x] * 7, axis=1) for x in path[:2]), path.feedback)
    layer, tangent = (Layer(*(np.stack([x] * 7) for x in a)) for a in (case.layer, case.d_layer))
    expected = recurrent.jvp(case.layer, path, case.d_layer)
    assert_close(recurrent.jvp(layer, batched, tangent)[:, 6], expected)
