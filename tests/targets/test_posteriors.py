import attrs
import numpy as np
import pytest
from targets.posteriors import column, load

import mcframe as mc
from mcframe.autodiff import value_and_gradient
from mcframe.mcmc.kernels.nuts import NUTS
from mcframe.targets.quantities import constrained, per_draw


def with_gradient(model):
    class Differentiated(type(model)):
        def gradient(self, x):
            return value_and_gradient(self.log_density, x)[1]

    return Differentiated(**attrs.asdict(model, recurse=False))


@pytest.mark.parametrize("name", ["earnings_height", "garch11", "low_dim_gauss_mix"])
def test_nuts_matches_the_reference_draws(name):
    model, reference = load(name)
    draws = mc.Sampler(with_gradient(model), NUTS()).run(seed=1).draws
    values = constrained(model, draws) | per_draw(model, model.derived, draws)
    for label, summary in reference.items():
        estimate = mc.estimate(column(values, label))
        error = np.hypot(estimate.stderr, summary["mcse_mean"])
        assert abs(estimate.value - summary["mean"]) < 4 * error < 0.15 * summary["sd"], label
        assert column(values, label).std() == pytest.approx(summary["sd"], rel=0.1), label


def test_no_chain_overshoots_in_its_fall_from_a_distant_start():
    model, reference = load("earnings_height")  # the log density starts near -1e11
    draws = mc.Sampler(with_gradient(model), NUTS()).run(200, chains=100, seed=1).draws
    means = constrained(model, draws)["sigma"].mean(axis=1)
    assert np.abs(means - reference["sigma"]["mean"]).max() < reference["sigma"]["sd"]
