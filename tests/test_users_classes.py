"""Classes as users write them, mistakes included, through the public calls."""

import dataclasses
import math
import sys
import traceback

import attrs
import numpy as np
import pandas as pd
import pytest
import scipy.stats
from problems import Gaussian, Linear, Normal, assert_near, random_walk

import mcframe as mc
from mcframe.core.compiler import machine

CENTRE = np.array([0.0])


def penalty(offset):
    return offset**2


def target_of(log_density, **members):
    return type("Custom", (mc.Target,), {"dim": 1, "log_density": log_density, **members})()


def sample(target, draws=20_000, kernel=None, **options):
    return mc.Sampler(target, kernel or random_walk()).run(draws, seed=1, **options)


def lines_of(error):
    return [frame.line for frame in traceback.extract_tb(error.tb) if frame.filename == __file__]


def test_globals_and_helpers_are_read_afresh(monkeypatch):
    module = sys.modules[__name__]
    target = target_of(lambda self, x: -0.5 * penalty(x[0] - CENTRE[0]))
    assert_near(sample(target).estimate(), 0, stderr_below=0.02)
    monkeypatch.setattr(module, "CENTRE", np.array([3.0]))
    assert_near(sample(target).estimate(), 3, stderr_below=0.02)
    CENTRE[0] = -2
    assert_near(sample(target).estimate(), -2, stderr_below=0.02)
    monkeypatch.setattr(module, "penalty", lambda offset: (offset - 1) ** 2)
    assert_near(sample(target).estimate(), -1, stderr_below=0.02)


def test_a_class_may_be_defined_twice_with_no_source():
    versions = []
    for centre in (1, 5):
        scope = {"mc": mc}
        body = f"dim = 1\n def log_density(self, x): return -abs(x[0] - {centre})"
        exec(f"class Cell(mc.Target):\n {body}", scope)
        versions.append(scope["Cell"]())
    for target, centre in zip(versions * 2, (1, 5, 1, 5), strict=True):
        assert_near(sample(target).estimate(), centre, stderr_below=0.03)


def test_new_values_compile_nothing():
    @attrs.frozen
    class Mean(mc.Target):
        y: np.ndarray
        sd: float
        dim = 1

        def log_density(self, x):
            return -0.5 * np.sum((self.y - x[0]) ** 2) / self.sd**2

    def run(y, sd, strike):
        trace = sample(Mean(y, sd))
        simulator = mc.Simulator(Linear(sigma=float(sd)), dt=0.5)
        simulator.estimate(lambda x: max(x - strike, 0), 0, 1, paths=1000 * len(y))
        return trace.estimate(lambda x: x[0] - strike)

    run(np.zeros(3), 1.0, 0.5)
    compiled = len(machine._loaded)
    assert_near(run(np.full(11, 2.0), 3, 0.25), 1.75, stderr_below=0.02)
    assert len(machine._loaded) == compiled


def test_an_inherited_gradient_is_dropped_with_its_density():
    class Shifted(Gaussian):
        def log_density(self, x):
            return -0.5 * np.sum((x - 10) ** 2)

    np.testing.assert_allclose(Shifted().gradient(np.array([9.0, 12.0])), [1, -2], rtol=1e-6)
    trace = sample(Shifted(), kernel=mc.MetropolisHastings(mc.Langevin(0.5)))
    assert_near(trace.estimate(), 10, stderr_below=0.02)


@dataclasses.dataclass
class Groups(mc.Target):
    y: object
    sigma: object
    group: object
    beta: object
    dim = 2

    def log_density(self, x):
        residual = np.zeros_like(self.y)
        residual[:] = self.y - x[self.group]
        return -0.5 * self.beta**-1 * np.sum(residual**2 * self.sigma**-2)


def read_only(values):
    array = np.array(values)
    array.flags.writeable = False
    return array


@pytest.mark.parametrize(
    "held",
    [
        list,
        np.array,
        read_only,
        pd.Series,
        lambda values: pd.Series(values, index=[7, 3, 9, 1, 5], dtype="Int64"),
        lambda values: np.repeat(values, 2)[::2],
        lambda values: np.array(values, np.uint8),
    ],
)
def test_fields_may_be_held_in_any_way(held):
    y, sigma, group = [1, 4, 2, 8, 5], [1, 2, 1, 2, 3], [0, 1, 0, 1, 1]
    clean = Groups(np.array(y, float), np.array(sigma, float), np.array(group), 5.0)
    expected = sample(clean, 50).draws
    assert np.array_equal(sample(Groups(held(y), held(sigma), held(group), 5), 50).draws, expected)
    single = Groups(np.float32(y), np.float32(sigma), held(group), np.float32(5))
    assert np.array_equal(sample(single, 50).draws, expected)


def test_a_run_leaves_the_fields_as_they_were():
    target = Groups([1, 2], pd.Series([1, 1]), [0, 1], 5)
    sample(target, 50)
    assert (target.y, type(target.sigma)) == ([1, 2], pd.Series)


def test_an_index_past_the_dimension_names_the_line():
    with pytest.raises(IndexError) as error:
        sample(target_of(lambda self, x: -(x[2] ** 2), dim=2))
    assert "x[2]" in lines_of(error)[-1]


def test_a_state_that_indexes_past_a_table_names_the_line():
    class Table(mc.Target):
        dim, discrete, weights = 1, True, np.zeros(30)

        def log_density(self, x):
            return self.weights[x[0]] if x[0] >= 0 else -math.inf

    class Step(mc.Proposal):
        def propose(self, x, rng):
            return x + rng.integers(-1, 2), 0.0

    with pytest.raises(IndexError, match="index 30") as error:
        sample(Table(), kernel=mc.MetropolisHastings(Step()), init=0)
    assert "self.weights[x[0]]" in lines_of(error)[-1]


def test_an_exception_in_compiled_code_reaches_the_user_as_written():
    class Strict(Linear):
        def drift(self, t, x):
            if x > 3:
                raise LookupError(f"too far: {x:.0f}")
            return 0.0

    with pytest.raises(LookupError, match="too far: 3") as error:
        mc.Simulator(Strict(), dt=0.001).run(0, 10, paths=100, save_at=10, seed=1)
    assert "raise LookupError" in lines_of(error)[-1]


def test_an_array_of_one_element_is_a_number():
    assert np.array_equal(
        sample(target_of(lambda self, x: -0.5 * x**2), 50).draws, sample(Normal(), 50).draws
    )


@pytest.mark.parametrize(
    ("log_density", "message"),
    [
        (lambda self, x: -(x**2), r"one number.*\(2,\).*sum"),
        (lambda self, x: None, "return"),
        (lambda self, x: "low", "real numbers"),
    ],
)
def test_a_density_that_is_no_number_is_named(log_density, message):
    with pytest.raises((TypeError, ValueError), match=message):
        sample(target_of(log_density, dim=2))


@pytest.mark.parametrize("dim", [1, 20])
def test_writing_into_x_corrupts_nothing(dim):
    def shifting(self, x):
        x -= 3
        return -0.5 * np.sum(x**2)

    class Scaling(Linear):
        def drift(self, t, x):
            x *= -1
            return x

    trace = sample(target_of(shifting, dim=dim), kernel=random_walk(2 / dim**0.5))
    assert_near(trace.estimate(np.mean), 3, stderr_below=0.02)
    paths = [
        mc.Simulator(e, dt=0.1).run(np.ones(dim), 1, seed=1) for e in (Scaling(), Linear(b=-1))
    ]
    np.testing.assert_allclose(paths[0].x, paths[1].x)


def test_numpys_own_generator_is_refused():
    class Noisy(Linear):
        def drift(self, t, x):
            return np.random.normal()  # noqa: NPY002

    with pytest.raises(mc.CompileError, match=r"`rng`(.|\n)*np.random.normal"):
        mc.Simulator(Noisy(), dt=0.1).run(0, 1)
    with pytest.raises(mc.CompileError, match="`rng`"):
        sample(target_of(lambda self, x: np.random.rand() - x[0] ** 2))  # noqa: NPY002
    with pytest.raises(ValueError, match="`rng`"):
        sample(target_of(lambda self, x: scipy.stats.norm.rvs() - x[0] ** 2))


@pytest.mark.parametrize(("dim", "wrong"), [(2, 1), (100, 71)])
@pytest.mark.parametrize("init", [None, 0.0])
def test_a_wrong_sign_in_a_gradient_names_the_component(dim, wrong, init):
    def gradient(self, x):
        result = -x
        result[wrong] *= -1
        return result

    target = target_of(lambda self, x: -0.5 * x @ x, dim=dim, gradient=gradient)
    with pytest.raises(ValueError, match=f"component {wrong}:"):
        mc.Sampler(target).run(init=None if init is None else np.zeros(dim), seed=1)


def test_a_rare_law_of_scipy_samples_through_the_interpreter():
    def log_density(self, x):
        return scipy.stats.gennorm.logpdf(x[0], 2, loc=2, scale=2**0.5)

    with pytest.warns(mc.InterpreterWarning, match="scipy.stats.gennorm.logpdf") as caught:
        trace = sample(target_of(log_density), 2000, warmup=100)
    assert len(caught) == 1
    assert_near(trace.estimate(), 2, stderr_below=0.04)


@pytest.mark.filterwarnings("ignore::mcframe.InterpreterWarning")
def test_an_interpreted_method_raises_its_own_exceptions():
    def log_density(self, x):
        if x[0] > 4:
            raise KeyError("off the map")
        return scipy.stats.gennorm.logpdf(x[0], 2, scale=2**0.5)

    with pytest.raises(KeyError, match="off the map"):
        sample(target_of(log_density), init=0, threads=2)


def test_an_interpreted_equation_gives_the_same_paths():
    class Slow(Linear):
        def drift(self, t, x):
            return {"rate": -float(str(1))}["rate"] * x * len({1, 2} - {2})

    with pytest.warns(mc.InterpreterWarning, match="Slow.drift"):
        slow = mc.Simulator(Slow(), dt=0.1).run([1, 2], 1, paths=20, seed=1)
    fast = mc.Simulator(Linear(b=-1), dt=0.1).run([1, 2], 1, paths=20, seed=1)
    np.testing.assert_allclose(slow.x, fast.x)


def test_an_interpreted_proposal_gets_a_seeded_generator():
    class Heavy(mc.Proposal):
        def propose(self, x, rng):
            return x + scipy.stats.t.rvs(3, random_state=rng), 0.0

    with pytest.warns(mc.InterpreterWarning):
        first, second = (
            sample(Normal(), 500, mc.MetropolisHastings(Heavy()), warmup=0) for _ in "ab"
        )
    assert np.array_equal(first.draws, second.draws)
    assert_near(first.estimate(lambda x: x**2), 1, stderr_below=0.12)


def test_where_compiled_code_differs_the_interpreter_has_the_last_word():
    target = target_of(lambda self, x: -0.5 * x[0] ** 2 * self.n**3 / 1e21)
    target.n = 10**7  # its cube overflows 64 bits
    with pytest.warns(mc.InterpreterWarning, match="in Python"):
        trace = sample(target, 3000)
    assert_near(trace.estimate(lambda x: x**2), 1, stderr_below=0.05)


def test_a_kernel_that_cannot_compile_names_the_line():
    class Chatty(mc.Kernel):
        def transition(self, target, point, state, rng):
            print(point.x)
            return point

    with pytest.raises(mc.CompileError, match=r"print\(point.x\)"):
        sample(Normal(), kernel=Chatty())


@pytest.mark.parametrize("dim", [2, 20])
def test_a_kernel_may_not_write_into_its_point(dim):
    class InPlace(mc.Kernel):
        def transition(self, target, point, state, rng):
            point.x[0] += rng.normal()
            return target.at(point.x) if rng.random() < 0.5 else point

    with pytest.raises(mc.CompileError, match=r"point.x.copy\(\)"):
        sample(target_of(lambda self, x: -x @ x, dim=dim), kernel=InPlace())


def test_a_kernel_must_return_a_point():
    class Bare(mc.Kernel):
        def transition(self, target, point, state, rng):
            return point.x + rng.normal()

    with pytest.raises(mc.CompileError, match=r"target.at\(x\)"):
        sample(Normal(), kernel=Bare())


def test_a_list_that_means_something_else_as_an_array_is_flagged():
    target = target_of(lambda self, x: -0.5 * np.sum((x[0] - (self.first + self.second)) ** 2))
    target.first, target.second = [1.0, 2.0], [3.0, 4.0]
    with pytest.warns(mc.ReliabilityWarning, match="on a list"):
        sample(target, 50)


def test_time_and_state_in_the_wrong_order_are_refused():
    class Swapped(Linear):
        def drift(self, x, t):
            return -x

    with pytest.raises(TypeError, match=r"drift\(self, t, x\)"):
        mc.Simulator(Swapped(), dt=0.1).run(1, 1)


def test_a_list_that_a_method_appends_to_stays_a_list():
    class Logging(mc.Target):
        dim = 1

        def __init__(self):
            self.seen = [0.0]

        def log_density(self, x):
            self.seen.append(x[0])
            return -0.5 * x[0] ** 2

    target = Logging()
    with pytest.warns(mc.InterpreterWarning):
        trace = mc.Sampler(target, random_walk()).run(50, warmup=0, seed=1)
    assert set(trace.draws.ravel()) <= set(target.seen)
