"""Long jobs: cut into legs, spread over threads or an executor, and saved in between.

A `Course` is one call. It may `drive` several jobs, each a `Work` of units (chains, or blocks of
paths) by steps. A leg is the `Piece` of a job between two chances to save or stop; within it,
threads take chunks. The carry is the state that unfinished units take from one leg to the next.
"""

from mcframe.core.running.course import Course
from mcframe.core.running.legs import drive
from mcframe.core.running.tables import joined, tables_for
from mcframe.core.running.work import Arrays, Output, Part, Piece, Reached, Work

__all__ = [
    "Arrays",
    "Course",
    "Output",
    "Part",
    "Piece",
    "Reached",
    "Work",
    "drive",
    "joined",
    "tables_for",
]
