"""Products and factorisations of matrices."""

from __future__ import annotations

from typing import Any

import numpy as np

from mcframe.core.compiler import arrays, scalars
from mcframe.core.compiler.ir import Unsupported
from mcframe.core.compiler.library.reductions import folded
from mcframe.core.compiler.table import implements
from mcframe.core.compiler.values import Items


@implements(np.matmul, np.dot)
def matmul(left: Any, right: Any) -> Any:
    a, b = arrays.as_array(left), arrays.as_array(right)
    if not (1 <= a.ndim <= 2 and 1 <= b.ndim <= 2):
        raise Unsupported("@ compiles for vectors and matrices")
    inner, split = arrays.same_length(a.shape[-1], b.shape[0]), a.ndim - 1

    def entry(*index: Any) -> Any:
        terms = Items(inner, lambda k: a.at(*index[:split], k) * b.at(k, *index[split:]))
        return folded(scalars.add, terms, 0)

    return arrays.as_operand(arrays.tabulate(a.shape[:-1] + b.shape[1:], entry))
