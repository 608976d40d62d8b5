import numpy as np
import pytest

from betarce_plugins.optimizers import CMA, FrontSearch, GrowingSpheres, check_optimizer
from betarce_plugins.optimizers.checks import _problem
from betarce_plugins.optimizers.protocol import GeneratorState


@pytest.mark.parametrize("kind", [FrontSearch, GrowingSpheres, CMA])
def test_built_in_optimizers_conform(kind):
    if kind is CMA:
        pytest.importorskip("cmaes")
    assert check_optimizer(kind()) is None


def test_growing_spheres_halves_its_ball_then_grows_shells():
    problem = _problem("numeric")
    state = GrowingSpheres(radius=0.8).start(problem, np.random.default_rng(0))
    outer = []
    for points in iter(lambda: np.asarray(state.ask()).tolist(), None):
        radii = np.linalg.norm((points - problem.base) / problem.scale, axis=1)
        outer.append(radii.max())
        state.tell(np.array(points), (radii > 0.25) * problem.goal)
    assert outer == pytest.approx([0.8, 0.4, 0.2, 0.4], abs=0.03)


class Faulty:
    def __init__(self, propose):
        self.propose = propose

    def start(self, problem, rng):
        return GeneratorState(self.propose(problem, rng) for _ in range(2))


def spoil(problem, rng):
    problem.base[0] = 10
    return problem.base[None]


@pytest.mark.parametrize(
    ("propose", "message"),
    [
        (lambda problem, rng: problem.base, "shape"),
        (lambda problem, rng: problem.base[None], "does not reach"),
        (lambda problem, rng: np.random.rand(9, 4) * 10, "global"),  # noqa: NPY002
        (lambda problem, rng: np.random.default_rng().random((9, 4)) * 10, "same rng"),
        (spoil, "changes problem.base"),
    ],
)
def test_the_check_names_each_fault(propose, message):
    with pytest.raises(AssertionError, match=message):
        check_optimizer(Faulty(propose))
