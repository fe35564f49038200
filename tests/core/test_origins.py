"""Products that are taken by way of a matrix's factors."""

import numpy as np
import pytest
from compiled import assert_same, compiled


def factored(a, u, v):
    return np.concatenate(
        [
            (u[:, None] * a) @ v,
            (2 * a * v).copy() @ v,
            u @ (a * v),
            (a * u[:, None]).T @ u,
            (np.diag(u) @ a @ np.diag(v)) @ v,
            np.outer(u, v) @ v,
            (0.5 * np.eye(len(v))) @ v,
            np.diag(v, 1)[1:, 1:] @ v,
            (a * a) @ v,
            np.ravel((u[:, None] * a * v) @ (3 * a * u[:, None]).T),
            (a * v)[::-1] @ v,
        ]
    )


def changed_meanwhile(a, u, v):
    first, second, third, total = u[:, None] * a, np.diag(v), a * v, 0.0 * u
    u[0], second[0, 1] = 5.0, 3.0
    for _ in range(len(a)):
        total += third @ u[: len(v)]
        v[1] += 1
    return np.concatenate([first @ v, second @ v, total])


@pytest.mark.parametrize("shape", [(3, 2), (13, 10)])
@pytest.mark.parametrize("function", [factored, changed_meanwhile])
def test_products_are_numpys(function, shape):
    rng = np.random.default_rng(0)
    a, u, v = (rng.integers(-9, 9, size) / 4 for size in (shape, *shape))
    assert_same(lambda a, u, v: function(a, u.copy(), v.copy()), a, u, v)


def test_a_diagonal_matrix_is_never_built():
    v = np.full(10**6, 2.0)  # its matrix would take 8 TB
    assert compiled(lambda v: np.sum((3 * np.diag(v)) @ v), v, like=0.0) == 12e6
