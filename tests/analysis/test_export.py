import warnings

import matplotlib
import numpy as np
import pytest

from mcframe.analysis import ess, inference_data

pytestmark = pytest.mark.arviz


@pytest.mark.parametrize("shape", [(1, 50), (8, 4), (1, 1)])
def test_draws_are_always_chain_then_draw(rng, shape):
    x = rng.standard_normal((*shape, 2, 3))
    inference_data({})  # whatever importing ArviZ's own dependencies says isn't ours
    with warnings.catch_warnings(action="error"):
        data = inference_data(
            {
                "posterior": {"x": x, "mu": x[..., 0, 0]},
                "sample_stats": {"diverging": np.zeros(shape, bool)},
                "observed_data": {"y": [1.0, 2.0], "n": 2},
                "log_likelihood": {},
            },
            dims={"x": ["school"], "y": ["school"]},
            coords={"school": ["a", "b"]},
            attrs={"seed": 1},
        )
    assert data.posterior["x"].dims == ("chain", "draw", "school", "x_dim_1")
    assert data.posterior["mu"].shape == shape
    assert np.array_equal(data.posterior["x"].sel(school="b"), x[:, :, 1])
    assert data.sample_stats["diverging"].dtype == bool
    assert data.observed_data["y"].dims == ("school",)
    assert data.posterior.attrs["seed"] == 1
    assert not hasattr(data, "log_likelihood")


@pytest.mark.parametrize("chains", [1, 4])
def test_arviz_works_on_the_result(ar1, chains):
    matplotlib.use("Agg")
    x = ar1(0.5, chains, 2, 5000).transpose(0, 2, 1)
    stats = {"diverging": np.zeros(x.shape[:2], bool)}
    data = inference_data({"posterior": {"x": x}, "sample_stats": stats})
    import arviz as az
    from matplotlib import pyplot

    assert list(az.summary(data).index) == ["x[0]", "x[1]"]
    assert az.ess(data, method="mean")["x"].values == pytest.approx(ess(x), rel=0.1)
    az.plot_trace(data)
    az.plot_autocorr(data)
    pyplot.close("all")


def test_bad_variables_are_named():
    with pytest.raises(ValueError, match="'x' must have the dimensions"):
        inference_data({"posterior": {"x": np.zeros(5)}})
    with pytest.raises(ValueError, match="'k' has length 3 in b, but 2 elsewhere"):
        inference_data(
            {"posterior": {"a": np.zeros((2, 5, 2)), "b": np.zeros((2, 5, 3))}},
            dims={"a": ["k"], "b": ["k"]},
        )
