"""Long jobs: cut into legs, spread over threads or an executor, and saved in between."""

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
