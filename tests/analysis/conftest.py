import numpy as np
import pytest
from scipy.signal import lfilter


@pytest.fixture
def rng():
    return np.random.default_rng(1)


@pytest.fixture
def ar1(rng):
    """Stationary N(0, 1) series along the last axis, with autocorrelation phi**lag."""

    def draw(phi, *shape):
        noise = rng.standard_normal(shape)
        noise[..., 1:] *= np.sqrt(1 - phi**2)
        return lfilter([1], [1, -phi], noise)

    return draw
