"""The C function through which one thread's compiled code calls the interpreter."""

from __future__ import annotations

import ctypes
import itertools
from collections.abc import Callable, Generator, Sequence
from typing import Any

import numpy as np

HEADER = 2  # a message begins with the number of its answerer, and the length of the rest
_SIGNATURE = ctypes.CFUNCTYPE(ctypes.c_int64, ctypes.c_int64)
_Header = ctypes.c_double * HEADER

Answerer = Callable[[list[Any], int, int], None]


class Callback:
    """It returns 1, on which the program aborts, once `raised` or `stops` holds an exception."""

    def __init__(
        self, answerers: Sequence[Answerer], values: list[Any], stops: list[BaseException]
    ) -> None:
        self.raised: list[BaseException] = []
        next(answers := _answers(answerers, values, stops, self.raised))
        self._function = _SIGNATURE(answers.send)
        # Not `ctypes.cast`, whose reference cycle would keep the output alive.
        self.address = ctypes.c_void_p.from_address(ctypes.addressof(self._function)).value


def _answers(
    answerers: Sequence[Answerer],
    values: list[Any],
    stops: list[BaseException],
    raised: list[BaseException],
) -> Generator[int, int, None]:
    """ctypes prints an exception and carries on, so none may escape.

    A Ctrl-C that came during compiled code is raised before a function's first line could catch
    it. A generator wakes up inside its `try`.
    """
    while True:
        try:
            for _ in itertools.repeat(None):
                address = yield 1 if raised or stops else 0
                number, length = map(int, _Header.from_address(address))
                with np.errstate(all="ignore"):  # as in compiled code
                    answerers[number](values, address + ctypes.sizeof(_Header), length)
        except GeneratorExit:
            return
        except BaseException as error:
            raised.append(error)
