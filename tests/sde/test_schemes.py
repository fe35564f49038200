"""Each scheme has its stated orders and the right limit, and refuses what it would get wrong."""

import itertools
import math

import attrs
import numpy as np
import pytest
from problems import assert_near

import mcframe as mc
from mcframe.sde import studies

T0, T1 = 0.5, 1.5
X0 = np.array([0.3, -0.8, 1.2])
MIX = np.array([[0.5, 0.2], [-0.3, 0.4], [0.1, -0.6]])


@attrs.frozen
class Sinh(mc.SDE):
    """X = (1 + t) sinh(Y), where dY = cos(t) dt + mix dW. Its noise is commutative."""

    mix: object

    def drift(self, t, x):
        variance = np.sum(self.mix**2, axis=1) if np.ndim(self.mix) == 2 else self.mix**2
        return x / (1 + t) + math.cos(t) * np.hypot(1 + t, x) + 0.5 * variance * x

    def diffusion(self, t, x):
        size = np.hypot(1 + t, x)
        return size[:, None] * self.mix if np.ndim(self.mix) == 2 else size * self.mix

    def exact_step(self, t, x, dt, dw):
        noise = self.mix @ dw if np.ndim(self.mix) == 2 else self.mix * dw
        y = np.arcsinh(x / (1 + t)) + math.sin(t + dt) - math.sin(t) + noise
        return (1 + t + dt) * np.sinh(y)


class Additive(mc.SDE):
    def drift(self, t, x):
        return np.sin(2 * x[1]) - t * x[0], np.cos(x[0] + x[2] * t), x[0] * x[1] - x[2]

    def diffusion(self, t, x):
        return (0.7 * t, 0.2), (0.0, 0.5 / t), (-0.4, 0.3 * t * t)


class General(Additive):
    def diffusion(self, t, x):
        return (0.7 * t, np.sin(x[1])), (x[2] * x[0], 0.5 / t), (np.cos(x[0]), 0.3 * t * x[1])


class Triangular(mc.SDE):
    """dX = dW₁ and dY = X dW₂."""

    def drift(self, t, x):
        return 0.0

    def diffusion(self, t, x):
        return 1.0, x[0]


def assert_order(study, order):
    assert abs(study.order.value - order) < min(3 * study.order.stderr, 0.12), study


def strong_study(scheme, mix, x0, dt=1 / 64, paths=1000):
    exact = mc.Simulator(Sinh(mix), mc.Exact(), dt=1.0)
    simulator = mc.Simulator(Sinh(mix), scheme, dt=dt)
    return studies.strong_order(
        simulator, x0, T1, t0=T0, paths=paths, levels=4, reference=exact, seed=1
    )


@pytest.mark.parametrize(
    ("scheme", "order"),
    [
        (mc.EulerMaruyama(), 0.5),
        (mc.ThetaEuler(), 0.5),
        (mc.Milstein(), 1),
        (mc.Heun(), 1),
        (mc.WeakRungeKutta(), 1),
    ],
    ids=repr,
)
def test_paths_converge_to_the_solution_at_the_stated_rate(scheme, order):
    assert_order(strong_study(scheme, MIX, X0), order)
    assert scheme.strong_order <= order


def test_tamed_paths_converge_at_rate_one_half_once_the_tamings_own_error_is_small():
    assert_order(strong_study(mc.TamedEuler(), MIX, X0, dt=2**-12, paths=300), 0.5)


@pytest.mark.parametrize(("mix", "x0"), [(0.6, 0.3), (MIX[:, 0], X0)], ids=["scalar", "diagonal"])
def test_milstein_with_scalar_and_diagonal_noise(mix, x0):
    assert_order(strong_study(mc.Milstein(), mix, x0), 1)


@attrs.frozen
class Planted(mc.Integrator):
    """Milstein's scheme for scalar Sinh(0.6), with room for mistakes."""

    half: float = 0.5
    ito: float = 1.0

    def step(self, sde, t, x, dt, dw):
        euler = x + sde.drift(t, x) * dt + sde.noise(t, x, dw)
        return euler + self.half * 0.36 * x * (dw**2 - self.ito * dt)


def test_planted_wrong_schemes_fail():
    assert_order(strong_study(Planted(), 0.6, 0.3), 1)
    for wrong in Planted(half=1.0), Planted(ito=0.0):  # a wrong rate, and a wrong limit
        with pytest.raises(AssertionError):
            assert_order(strong_study(wrong, 0.6, 0.3), 1)


def test_sra1_has_strong_order_three_halves():
    simulator = mc.Simulator(Additive(), mc.SRA1(), dt=1 / 512)  # past its dt² term
    assert_order(studies.strong_order(simulator, X0, T1, t0=T0, paths=500, levels=4, seed=1), 1.5)


def test_sra1_has_eulers_limit():
    fine = mc.Simulator(Additive(), dt=2**-13)
    simulator = mc.Simulator(Additive(), mc.SRA1(), dt=1 / 4)
    study = studies.strong_order(simulator, X0, T1, t0=T0, paths=200, reference=fine, seed=1)
    assert study.order.value > 1.4
    assert study.error.value[-1] < 2e-3


def mean_by_quadrature(sde, scheme, x0, span, steps, motions=2):
    """E f(X) after some steps, over Gauss-Hermite increments and two-point areas."""
    nodes, weights = np.polynomial.hermite_e.hermegauss(4)
    count, dt = steps * motions, span / steps
    signs = [-1, 1] if scheme.uses_area else [1]
    picks = np.array(list(itertools.product(*[range(4)] * count, *[signs] * count)))
    dw = math.sqrt(dt) * nodes[picks[:, :count]].reshape(-1, steps, motions)
    dh = math.sqrt(dt / 12) * picks[:, count:].reshape(dw.shape)
    increments = (dw, dh) if scheme.uses_area else dw
    run = mc.Simulator(sde, scheme, dt=dt).run(x0, T0 + span, t0=T0, increments=increments)
    x = run.x[:, -1]
    f = np.exp(0.5 * x[:, 0]) * np.cos(x[:, 1]) + x[:, -1] ** 2 * x[:, 1]
    return np.average(f, weights=weights[picks[:, :count]].prod(axis=1))


def local_weak_order(sde, scheme, x0=X0):
    """One step and two half steps differ by dt^(order + 1)."""
    gaps = [
        mean_by_quadrature(sde, scheme, x0, dt, 1) - mean_by_quadrature(sde, scheme, x0, dt, 2)
        for dt in (5e-4, 2.5e-4)
    ]
    return math.log2(gaps[0] / gaps[1]) - 1


class Pendulum(mc.Target):
    dim = 1

    def log_density(self, x):
        return math.cos(x[0])


class Driven(mc.UnderdampedLangevin):
    def force(self, t, q):
        return self.target.gradient(q) + math.sin(3 * t)


DRIVEN = Driven(Pendulum(), friction=0.7, temperature=0.6, mass=1.5)


@pytest.mark.parametrize(
    ("scheme", "sde"),
    [
        (mc.EulerMaruyama(), General()),
        (mc.WeakEuler(), General()),
        (mc.TamedEuler(), General()),
        (mc.ThetaEuler(), General()),
        (mc.Heun(), General()),
        (mc.WeakRungeKutta(), General()),
        (mc.Milstein(), Sinh(MIX)),
        (mc.SRA1(), Additive()),
    ],
    ids=lambda value: type(value).__name__,
)
def test_weak_order(scheme, sde):
    assert local_weak_order(sde, scheme) == pytest.approx(scheme.weak_order, abs=0.05)


def test_areas_are_needed_for_weak_order_two():
    class NoAreas(mc.WeakRungeKutta):
        def step(self, sde, t, x, dt, dw, dh):
            return super().step(sde, t, x, dt, dw, np.abs(dh))

    assert local_weak_order(General(), NoAreas()) < 1.1


@pytest.mark.parametrize("scheme", [mc.WeakEuler(), mc.Heun(), mc.WeakRungeKutta()], ids=repr)
def test_a_short_step_has_the_drift_as_its_mean_under_general_noise(scheme):
    still = mean_by_quadrature(General(), mc.EulerMaruyama(), X0, 1e-12, 1)
    got, euler = (
        mean_by_quadrature(General(), s, X0, 1e-5, 1) for s in (scheme, mc.EulerMaruyama())
    )
    assert got - still == pytest.approx(euler - still, rel=1e-3)


def test_baoab_has_its_orders_and_eulers_limit():
    x0 = np.array([1.0, 0.5])
    assert local_weak_order(DRIVEN, mc.BAOAB(), x0) == pytest.approx(2, abs=0.05)
    simulator, fine = mc.Simulator(DRIVEN, mc.BAOAB(), dt=1 / 8), mc.Simulator(DRIVEN, dt=2**-12)
    study = studies.strong_order(
        simulator, x0, T1, t0=T0, paths=400, levels=4, reference=fine, seed=1
    )
    assert_order(study, 1)


# Itô and Stratonovich


class Exponential(mc.SDE):
    stratonovich = True

    def drift(self, t, x):
        return 0.0

    def diffusion(self, t, x):
        return x


@pytest.mark.parametrize("scheme", [mc.EulerMaruyama(), mc.Milstein(), mc.Heun()], ids=repr)
def test_a_stratonovich_equation_has_its_mean_under_either_calculus(scheme):
    simulator = mc.Simulator(Exponential(), scheme, dt=0.005)
    assert_near(simulator.estimate(lambda x: x, 1, 1, seed=1), math.exp(0.5), stderr_below=0.01)


def test_an_implicit_step_differentiates_the_converted_drift():
    run = mc.Simulator(Exponential(), mc.ThetaEuler(1), dt=1).run(1, 1, increments=[[0.25]])
    assert run.x[0, -1] == pytest.approx(1.25 / (1 - 0.5))


def test_conversion_by_hand():
    class Crossed(Triangular):
        def diffusion(self, t, x):
            return x[0] * x[1], x[0] + t * x[1]

    a, b = x = np.array([2.0, 3.0])
    converted = mc.as_stratonovich(sde := Crossed())
    assert converted.stratonovich
    assert mc.as_ito(converted) is sde is mc.as_ito(sde)
    np.testing.assert_allclose(converted.drift(5.0, x), [-a * b * b / 2, -(a + 5 * b) * 5 / 2])
    assert mc.as_ito(Exponential()).drift(0.0, 3.0) == 1.5


# Refusals


class FarAway(Exponential):
    stratonovich = False

    def diffusion(self, t, x):
        return 1.0 if x < 4 or t < 0.5 else 2.0


class Liar(Triangular):
    noise_structure = "commutative"


class Modest(Additive):
    noise_structure = "general"


@pytest.mark.parametrize(
    ("sde", "scheme", "x0", "reason"),
    [
        (Triangular(), mc.Milstein(), [0, 0], "commutative.*component 1 depends"),
        (General(), mc.Milstein(), X0, "commutative"),
        (mc.Heston(0, 2, 0.04, 0.3, -0.7), mc.Milstein(), [100, 0.04], "commutative"),
        (mc.GeometricBrownianMotion(), mc.SRA1(), 0, "additive.*depends on the state"),
        (FarAway(), mc.SRA1(), 0, "additive"),
        (Modest(), mc.SRA1(), X0, "declares"),
        (Liar(), mc.EulerMaruyama(), [0, 0], "declares.*but the noise of component 1"),
        (Triangular(), mc.BAOAB(), [0, 0], "positions and momenta"),
        (Triangular(), mc.Exact(), [0, 0], "no exact step"),
    ],
)
def test_a_wrong_pairing_is_refused_with_the_reason(sde, scheme, x0, reason):
    with pytest.raises(ValueError, match=reason):
        mc.Simulator(sde, scheme, dt=0.1).run(x0, 1.0)


@pytest.mark.parametrize("scale", [1e-12, 1.0, 1e12])
def test_structure_does_not_depend_on_units(scale):
    class Separate(Triangular):
        def diffusion(self, t, x):
            return scale * math.sqrt(x[0] / scale), scale * abs(math.sin(1e4 * x[1] / scale))

    class Coupled(Triangular):
        def diffusion(self, t, x):
            return scale, x[0]

    class QuietPosition(Triangular):
        def diffusion(self, t, x):
            return 0.0, x[0]

    def refused(sde):
        return bool(mc.Coefficients.of(sde, 0.0, [scale, scale], 1.0).why_not("commutative"))

    assert [refused(sde()) for sde in (Separate, Coupled, QuietPosition)] == [False, True, False]


def test_ten_thousand_components_with_diagonal_noise():
    sde, x0 = mc.CIR(1.0, 0.5, 0.4), np.linspace(0, 1, 10_000)
    run = mc.Simulator(sde, mc.Milstein(), dt=0.1).run(x0, 0.1, keep_increments=True, seed=1)
    dw = run.dw[0, 0]
    expected = x0 + (0.5 - x0) * 0.1 + 0.4 * np.sqrt(x0) * dw + 0.04 * (dw**2 - 0.1) * (x0 > 0)
    np.testing.assert_allclose(run.x[0, -1], expected, atol=1e-14)


def test_taming_keeps_a_cubic_drift_finite():
    class Cubic(mc.SDE):
        def drift(self, t, x):
            return -(x**3)

        def diffusion(self, t, x):
            return 1.0

    run = mc.Simulator(Cubic(), mc.TamedEuler(), dt=0.1).run(10, 5, paths=100, seed=1)
    assert abs(run.x[:, -1]).max() < 3
