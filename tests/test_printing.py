"""Results and components print legibly, in a terminal and in a notebook."""

import numpy as np

import mcframe as mc
from mcframe.sde.estimates.multilevel import Level


def test_a_functional_names_its_function():
    assert repr(mc.Maximum()) == "Maximum(of=itself, continuous=True)"
    assert "0x" not in repr(mc.Payoff(max, mc.KnockOut(lambda x: x, lower=1)))


def test_a_multilevel_estimate_shows_its_levels_and_its_total_error():
    levels = (Level(0.5, 2000, 4000, 1.0, 1.0),)
    found = mc.MultilevelEstimate(1.0, 0.03, 100, bias=0.04, levels=levels)
    assert str(found) == "1.000 ± 0.030 (ESS 100)"
    title, _, level, total = repr(found).splitlines()
    assert str(found) in title
    assert level.split() == ["0.5", "2,000", "4,000"]
    assert "0.05" in total
    assert "<td>2,000</td>" in found._repr_html_()


def test_a_study_marks_the_errors_that_it_left_out():
    errors, order = mc.Estimate([0.2, 0.0], [0.01, 0.01], [9, 9]), mc.Estimate(1.0, 0.1, 9)
    study = mc.OrderStudy("weak", "Heun", np.array([0.2, 0.1]), errors, order, [True, False], 1)
    title, _, used, unused = repr(study).splitlines()
    assert title == "Heun: weak order 1.00 ± 0.10"
    assert used.split() == ["0.2", "0.200", "0.010"]
    assert unused.endswith("not fitted")


def test_a_fit_is_rounded_to_its_errors():
    fit = mc.Fit(
        mc.BrownianMotion(), {"mu": 0.12345}, {"mu": 0.047}, np.eye(1), ["mu"], 0, "exact", 9, list
    )
    assert repr(fit).splitlines()[2].split() == ["mu", "0.123", "0.047"]
    assert "<td>0.123</td>" in fit._repr_html_()
