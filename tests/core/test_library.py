"""Compiled, NumPy's functions give NumPy's values, shapes and types."""

import math

import numpy as np
import pytest
from compiled import compiled
from hypothesis import given, settings
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays
from scipy import linalg, special

from mcframe.core.compiler import Program
from mcframe.core.errors import CompileError
from mcframe.core.state import State

# x and y are vectors of n floats, and k of n integers below n. A is n by n, S is positive
# definite too, X is a tall table with n columns, and T has three axes.
TABLES = {
    "sums": """
        np.sum(x); np.sum(k); np.sum(x > 0); X.sum(0); X.sum(axis=-1, keepdims=True); np.sum(2.5)
        T.sum(axis=(0, -1)); T.sum(keepdims=True); np.sum(k, dtype=float); np.sum(x, dtype=int)
        np.sum(x[:0]); np.sum([x, y], 0); np.prod(x); np.prod(k[:2]); A.prod(1); np.trace(A, 1)
        np.any(x > 9); (A > -1).all(0); np.count_nonzero(k); np.count_nonzero(A > 0, axis=1)
    """,
    "moments": """
        x.mean(); np.mean(k); np.mean(x > 0); X.mean(axis=0); np.var(k); X.var(0, ddof=1)
        np.std(x); T.std(axis=1, keepdims=True); np.average(x); np.average(x, weights=y**2)
        np.average(X, 1, y**2); np.linalg.norm(x); np.linalg.norm(A); np.linalg.norm(A, "fro")
        np.linalg.norm(X, axis=1); np.linalg.norm(k, 1); np.linalg.norm(x, np.inf)
        np.linalg.norm(x, -np.inf); np.linalg.norm(x, 3); np.linalg.norm(k, 0); linalg.norm(x)
    """,
    "extremes": """
        x.max(); np.min(k); X.max(axis=0); np.amin(T, (1, 2), keepdims=True); np.max(x > 0)
        np.ptp(x); np.argmax(x); k.argmin(); np.argmax(A.T); X.argmax(axis=1); np.argmax(x > 0)
        special.logsumexp(1000 * x); special.logsumexp(A, axis=1, keepdims=True)
        special.logsumexp(A, 1, y**2); special.logsumexp(x, b=k); special.softmax(x)
        special.softmax(A, axis=0); special.log_softmax(A, -1); special.log_softmax(1000 * x)
    """,
    "ufuncs": """
        np.cumsum(x); k.cumsum(); np.cumsum(x > 0); np.cumsum(A); X.cumsum(0); np.cumprod(A, -1)
        np.maximum.accumulate(x); np.add.reduce(A); np.maximum.reduce(A, 1); np.subtract.reduce(x)
        np.logaddexp.reduce(A); np.subtract.outer(x, k); np.minimum.outer(x, A)
        np.bincount(k); np.bincount(k, x, len(x) + 2); np.bincount(k // 2, minlength=1)
    """,
    "creation": """
        np.arange(len(x)); np.arange(1, 10, 3); np.arange(5, 0, -2); np.arange(0, 1, 0.3)
        np.arange(3, dtype=float); np.arange(k[1]); np.linspace(x[0], 2, len(x)); np.linspace(0, 1)
        np.linspace(0, 1, 4, endpoint=False); np.linspace(2, 3, 1); np.eye(len(x)); np.eye(2, 3, 1)
        np.identity(2, int); np.diag(k); np.diag(x, -1); np.diag(A); np.diag(X, -1); A.diagonal(1)
        np.tril(A); np.triu(X, 1); np.tril(k); np.full_like(k, 2.5); np.array(x, ndmin=2)
        np.float64(k[0]); np.int64(x); np.size(X); np.size(X, 1); np.isscalar(x[0]); np.isscalar(x)
    """,
    "views": """
        X.reshape(-1); X.reshape(len(x), -1); A.T.reshape((-1, 1)); np.reshape(x[::-1], (1, -1))
        T.reshape(2, -1); x[:1].reshape(()); X.ravel(); X.T.flatten(); np.ravel(x[::2])
        np.ascontiguousarray(X.T); np.asfortranarray(X); A.T.ravel()
        T.transpose(1, 2, 0); np.transpose(T); X.transpose((1, 0)); np.swapaxes(T, 0, -1)
        np.moveaxis(T, 0, -1); np.squeeze(x[None, :, None]); x[None, :, None].squeeze(-1)
        np.expand_dims(x, (0, -1)); np.atleast_1d(x[0]); np.atleast_2d(x); np.flip(X)
        np.flip(T, 1); np.fliplr(A); np.flipud(x); np.broadcast_to(x, (2, len(x)))
    """,
    "arranging": """
        np.concatenate([x, k, [1.0]]); np.concatenate((A, X)); np.concatenate((A, X.T), axis=-1)
        np.concatenate((A, x), axis=None); np.stack([x, k]); np.stack((A, S), axis=-1)
        np.hstack([1, k]); np.hstack((A, S)); np.vstack((x, A)); np.column_stack((x, A, k))
        np.append(x, 1); np.append(A, [x], axis=0); np.roll(x, 1); np.roll(x, -k[1]); np.roll(X, 40)
        np.roll(X, -1, axis=1); np.diff(x); np.diff(X, 2, 0); np.diff(x > 0); np.diff(k, prepend=0)
        np.tile(x, 2); np.tile(k, (2, 3)); np.tile(A, 2); np.repeat(x, 2); np.repeat(x[0], 3)
        X.repeat(2, axis=1); np.repeat(x, k); np.take(x, k); X.take(1, axis=1); np.take(A, [0, -1])
        np.split(T, 2)[1]; np.split(X, [1, -1], axis=1)[1]
        np.flatnonzero(A > 0); x[:1].item(); A.item(4); A.item(1, 2); np.array(x.tolist())
    """,
    "grids": """
        np.pad(x, 1); np.pad(k, (2, 0), constant_values=(7.5, 8)); np.pad(A, 1, "wrap")
        np.pad(A, ((1, 2), (0, 1)), constant_values=((1, 2), (3, 4))); np.pad(x[:1], 2, "reflect")
        np.pad(x, (k[0], 8), mode="edge"); np.pad(x, 8, "reflect"); np.pad(x, 8, "symmetric")
        np.gradient(x, y[0]); np.gradient(k); np.gradient(x[:2]); np.r_[0, x, k, [1, 2]]
        np.r_[k[0], k]; np.r_[A, X]; np.select([x < 0, x < 1], [y, 2], -1)
        np.select([x[0] < 9, x[1] < 9], [1, 2])
    """,
    "products": """
        x @ y; k @ k; (x > 0) @ (y > 0); X @ x; X[:, 0] @ X; X.T @ X[:, 1]; X[1:, 1:] @ x[1:]
        A @ S; X @ A; A @ X.T; X.T @ X; k @ A; A[:, :0] @ x[:0]; X @ A[:, :2]; np.dot(2, x)
        x.dot(A); np.dot(x[0], y[0]); np.inner(X, A); np.inner(x, y); np.vdot(A, S); np.outer(x, k)
        np.cross(x[:3], y[:3]); np.cross(X[:, :3], y[:3]); np.kron(A[:2, :2], X); np.kron(x, y)
        np.einsum("ij,jk,ik->i", X, A, X); np.einsum("ii", A); np.einsum("ji", X)
        np.linalg.multi_dot([X, A, x]); np.linalg.matrix_power(A / 2, 3)
    """,
    "factorisations": """
        np.linalg.cholesky(S); np.linalg.cholesky(S, upper=True); np.linalg.solve(A, x)
        np.linalg.solve(A, X.T); np.linalg.inv(A); np.linalg.det(A); np.linalg.det(0 * A)
        np.linalg.slogdet(A).sign * np.linalg.slogdet(S)[1]; np.array(np.linalg.slogdet(0 * A))
    """,
    "scipy's factorisations": """
        linalg.cholesky(S); linalg.cho_solve(linalg.cho_factor(S), x); linalg.solve(S, k)
        linalg.cho_solve(linalg.cho_factor(S, lower=True), A); linalg.solve_triangular(S, x)
        linalg.solve_triangular(S, X.T, lower=True); linalg.solve_triangular(S, x, "T", True)
        linalg.solve_triangular(A, x, unit_diagonal=True, check_finite=False)
    """,
    "curves": """
        np.searchsorted(np.cumsum(k), k); np.cumsum(k).searchsorted(k, side="right")
        np.searchsorted(np.cumsum(x**2), y[0]); np.interp(A, np.cumsum(y**2) - 1, x)
        np.interp(x[0], [-9, 9], [1, 2]); np.interp(9 * x, np.arange(len(x)), k, -1, right=7)
        np.polyval(x, 0.5); np.polyval([1, 2, 3], k); np.trapezoid(y, x); np.trapezoid(X, axis=0)
    """,
    "builtins": """
        any(x > 0); all(v > -9 for v in x); sum(map(abs, x)); max(map(lambda a, b: a * b, x, y))
        dict(a=x, b=1)["a"]; dict(zip("ab", (x, y)))["b"]; getattr(x, "T"); getattr(x, "no", 2)
        hasattr(x, "shape"); hasattr(x[0], "__len__"); type(x) is np.ndarray; math.prod(x)
        math.fsum(x); math.fsum([1e100, 1.0, -1e100]); x[slice(1, None)]
    """,
}


def inputs(n):
    rng = np.random.default_rng(n)
    x, y, A = rng.normal(size=n), rng.normal(size=n), rng.normal(size=(n, n))
    X, T = rng.normal(size=(2 * n + 5, n)), rng.normal(size=(2, n, n))
    return x, y, rng.integers(n, size=n), A, A @ A.T + n * np.eye(n), X, T


def _keep_all(out, function, args):
    for part, value in zip(out.parts, function(*args), strict=True):
        part.shape = np.array((*np.shape(value), 0))
        part.is_right_type = np.asarray(value).dtype == part.value.dtype
        part.value = value


def assert_all_same(function, *args, names=None):
    """Each of a tuple of results has the values, shape and type that Python gives."""
    with np.errstate(all="ignore"):
        expected = [np.asarray(value) for value in function(*args)]
    parts = [
        State(value=np.zeros_like(e), shape=np.zeros(e.ndim + 1, int), is_right_type=False)
        for e in expected
    ]
    out = State(parts=parts)
    Program(_keep_all, out, function, args)()
    for name, part, value in zip(names or expected, out.parts, expected, strict=True):
        assert part.is_right_type, name
        assert tuple(part.shape[:-1]) == value.shape, name
        np.testing.assert_allclose(part.value, value, 1e-12, 1e-13, err_msg=str(name))


def function_of(expressions):
    scope = {"np": np, "math": math, "linalg": linalg, "special": special}
    return eval(f"lambda x, y, k, A, S, X, T: ({', '.join(expressions)},)", scope)


@pytest.mark.parametrize("n", [3, 13], ids=["written out", "in loops"])
@pytest.mark.parametrize("table", TABLES)
def test_agrees_with_numpy(table, n):
    expressions = [
        e.strip() for line in TABLES[table].strip().splitlines() for e in line.split(";")
    ]
    assert_all_same(function_of(expressions), *inputs(n), names=expressions)


def _writes(x, k, A):
    flat, turned, diagonal, counts = A.copy(), A.copy(), A.copy(), np.zeros((len(x), 2))
    flat.reshape(-1)[1] = 7
    flat.ravel()[2] = 8
    flat.flatten()[3] = 9
    flat[:, 0].ravel()[1] = 10
    np.flip(turned, 0)[0] = x
    np.expand_dims(turned, 0).transpose()[0, 0] = 11
    np.take(turned, 0, axis=0).fill(12)
    np.fill_diagonal(diagonal, x)
    np.add.at(counts, k, x[:, None])
    np.maximum.at(counts, (k, 1), x)
    return flat, turned, diagonal, counts


@pytest.mark.parametrize("n", [3, 13])
def test_views_share_memory_and_copies_do_not(n):
    x, _, k, A, *_ = inputs(n)
    assert_all_same(_writes, x, k, A)


def _awkward(x, table):
    return (
        *(np.max(x), np.min(x), np.argmax(x), np.argmin(x), np.cumsum(x), special.logsumexp(x)),
        *(np.searchsorted(table, x), np.searchsorted(table, x, "right")),
        np.interp(x, np.arange(-5.0, 6.0), table),
    )


AWKWARD = arrays(float, 11, elements=st.sampled_from([np.nan, np.inf, -np.inf, 0, 1, -2, 0.5]))


@settings(max_examples=200)
@given(AWKWARD, AWKWARD)
def test_ties_infinities_and_nans(x, table):
    assert_all_same(_awkward, x, np.sort(table))


def _both_products(X, beta, r):
    return X @ beta, r @ X


@pytest.mark.parametrize("shape", [(1000, 25), (100, 5), (30, 30), (10, 131), (200, 130), (9, 1)])
def test_products_with_data_follow_the_data(shape):
    rng = np.random.default_rng(0)
    X, beta, r = rng.normal(size=shape), rng.normal(size=shape[1]), rng.normal(size=shape[0])
    assert_all_same(_both_products, X, beta, r)
    X *= 2  # a transposed copy must not outlive its run
    assert_all_same(_both_products, X, beta, r)


def _failures(singular, indefinite, x):
    return np.concatenate(
        (
            np.linalg.cholesky(singular),
            np.linalg.cholesky(indefinite),
            np.linalg.inv(singular),
            np.linalg.solve(singular, x),
            linalg.solve_triangular(singular, x),
            linalg.cho_solve(linalg.cho_factor(indefinite), x),
        ),
        axis=None,
    )


@pytest.mark.parametrize("n", [2, 11])
def test_a_failed_factorisation_gives_nan(n):
    singular, indefinite = (np.diag([1.0] * (n - 1) + [last]) for last in (0, -1))
    like = np.zeros(3 * n * (n + 1))
    assert np.isnan(compiled(_failures, singular, indefinite, np.ones(n), like=like)).all()


@pytest.mark.parametrize(
    "expression",
    [
        "np.sum(x, where=x > 0)",
        "np.sum(x, axis=1)",
        "np.sum(A, (0, 0))",
        "np.max(x, initial=0)",
        "np.cumsum(x, out=y)",
        "A.reshape(-1, order='A')",
        "A.reshape(-1, -1)",
        "np.linalg.norm(A, 2)",
        "np.linalg.inv(T)",
        "np.take(x, k, mode='wrap')",
        "max(x, key=abs)",
        "np.r_[0:3]",
        "np.r_['c', x]",
        "np.pad(x, 1, 'mean')",
    ],
)
def test_an_argument_is_never_ignored(expression):
    with pytest.raises(CompileError):
        compiled(function_of([f"np.sum({expression})"]), *inputs(3), like=[0.0])


@pytest.mark.parametrize(
    ("expression", "error"),
    [
        ("np.max(x[x > 9])", ValueError),
        ("X @ X[:, 0]", ValueError),
        ("x.reshape(2, -1)", ValueError),
        ("np.concatenate((X, X.T))", ValueError),
        ("np.linalg.solve(X, x)", ValueError),
        ("np.bincount(k - 99)", ValueError),
        ("np.repeat(x, -k)", ValueError),
        ("np.add.at(x.copy(), k + 99, 1) or 0", IndexError),
    ],
)
def test_what_numpy_refuses_is_refused(expression, error):
    with pytest.raises(error):
        compiled(function_of([f"np.sum({expression})"]), *inputs(13), like=[0.0])
