"""A function's bytecode, with its loops and the variables that are live at each instruction.

Bytecode serves where source would not: it exists in notebooks and at the prompt, and it can't
differ from the function that Python runs.
"""

from __future__ import annotations

import dis
import functools
import itertools
from types import CodeType
from typing import Any, NamedTuple

_NO_EFFECT = {
    *("NOP", "RESUME", "EXTENDED_ARG", "PRECALL", "NOT_TAKEN"),
    *("MAKE_CELL", "COPY_FREE_VARS"),
}
_ENDS = {"RETURN_VALUE", "RETURN_CONST", "RAISE_VARARGS", "RERAISE", "JUMP"}
_LOADS = {"LOAD_FAST", "LOAD_DEREF", "LOAD_CLOSURE", "LOAD_FAST_AND_CLEAR"}
_STORES = {"STORE_FAST", "STORE_DEREF"}
_COMPREHENSIONS = {"<genexpr>", "<listcomp>", "<dictcomp>"}
_SYNONYMS = {
    "LOAD_FAST": ("LOAD_FAST_CHECK", "LOAD_FAST_BORROW"),
    "LOAD_CONST": ("LOAD_SMALL_INT",),
    "JUMP": ("JUMP_FORWARD", "JUMP_BACKWARD", "JUMP_BACKWARD_NO_INTERRUPT"),
    "POP_TOP": ("POP_ITER",),
}
_NAMES = {old: new for new, olds in _SYNONYMS.items() for old in olds}
_PAIRS = {
    "LOAD_FAST_LOAD_FAST": ("LOAD_FAST", "LOAD_FAST"),
    "LOAD_FAST_BORROW_LOAD_FAST_BORROW": ("LOAD_FAST", "LOAD_FAST"),
    "STORE_FAST_LOAD_FAST": ("STORE_FAST", "LOAD_FAST"),
    "STORE_FAST_STORE_FAST": ("STORE_FAST", "STORE_FAST"),
}


class Instruction(NamedTuple):
    name: str
    arg: Any
    value: Any
    text: str
    line: int
    target: Any = None  # of a jump, as a position in the list of instructions


class Flow:
    """`loops` maps a loop's first instruction to its last. From a `doomed` one, it will raise.

    `cells` are the variables that a closure may read at any time.
    """

    def __init__(self, code: CodeType) -> None:
        self.name = code.co_qualname
        late = (inner.co_freevars for inner in _nested(code) if not runs_at_once(inner))
        self.cells = frozenset(code.co_cellvars) & frozenset().union(*late)
        self.instructions = _instructions(code)
        pairs = itertools.pairwise(self.instructions)
        handlers = (second for first, second in pairs if first.name == "PUSH_EXC_INFO")
        lines = (step.line for step in handlers if step.name != "WITH_EXCEPT_START")
        self.handler_line = next(lines, None)  # of an `except` or a `finally`
        self.successors = [self._successors(i) for i in range(len(self.instructions))]
        self.reachable = self._reachable()
        self.loops = self._loops()
        self.live = self._live()
        self.doomed: set[int] = set()
        for i in sorted(self.reachable, reverse=True):
            after = self.successors[i]
            if self.instructions[i].name == "RAISE_VARARGS" or (after and self.doomed >= after):
                self.doomed.add(i)

    def assigned_in(self, header: int) -> set[str]:
        body = self.instructions[header : self.loops[header] + 1]
        return {step.value for step in body if step.name in _STORES}

    def replaced_in(self, header: int) -> set[str]:
        """The variables that a loop assigns, other than by an operator that works in place."""
        pairs = itertools.pairwise(self.instructions[header : self.loops[header] + 1])
        return {
            step.value
            for last, step in pairs
            if step.name in _STORES and not (last.name == "BINARY_OP" and last.text.endswith("="))
        }

    def _successors(self, i: int) -> set[int]:
        step = self.instructions[i]
        return ({i + 1} if step.name not in _ENDS else set()) | ({step.target} - {None})

    def _reachable(self) -> set[int]:
        seen, waiting = set(), [0]
        while waiting:
            if (i := waiting.pop()) not in seen:
                seen.add(i)
                waiting += self.successors[i]
        return seen

    def _loops(self) -> dict[int, int]:
        loops: dict[int, int] = {}
        for i in sorted(self.reachable):
            step = self.instructions[i]
            if step.name == "FOR_ITER":
                loops[i] = step.target - 1
            elif step.target is not None and step.target <= i:
                loops[step.target] = max(i, loops.get(step.target, i))
        for header in sorted(loops, reverse=True):  # a loop contains those that begin inside it
            loops[header] = max(end for at, end in loops.items() if header <= at <= loops[header])
        return loops

    def _live(self) -> list[frozenset[str]]:
        cells = self.cells
        live = [cells] * len(self.instructions)
        changed = True
        while changed:
            changed = False
            for i in sorted(self.reachable, reverse=True):
                step = self.instructions[i]
                names = cells.union(*(live[j] for j in self.successors[i]))
                if step.name in _LOADS:
                    names |= {step.value}
                elif step.name in _STORES and step.value not in cells:
                    names -= {step.value}
                changed |= names != live[i]
                live[i] = names
        return live


def _nested(code: CodeType) -> list[CodeType]:
    return [inner for inner in code.co_consts if isinstance(inner, CodeType)]


def runs_at_once(code: CodeType) -> bool:
    """Whether this is a comprehension that leaves no closure behind."""
    return code.co_name in _COMPREHENSIONS and all(map(runs_at_once, _nested(code)))


def _instructions(code: CodeType) -> list[Instruction]:
    """The instructions, with the spellings of different Python versions made one."""
    steps: list[Instruction] = []
    positions, line = {}, code.co_firstlineno
    for raw in dis.get_instructions(code):
        positions[raw.offset] = len(steps)
        line = (raw.positions and raw.positions.lineno) or line
        name = _NAMES.get(raw.opname) or raw.opname.replace("_FORWARD", "").replace("_BACKWARD", "")
        if name in _PAIRS:
            pairs = zip(_PAIRS[name], raw.argval, strict=True)
            steps += [Instruction(part, None, value, "", line) for part, value in pairs]
        elif name not in _NO_EFFECT:
            target = raw.argval if raw.opcode in dis.hasjrel else None
            steps.append(Instruction(name, raw.arg, raw.argval, raw.argrepr, line, target))
    steps = [step._replace(target=positions.get(step.target)) for step in steps]
    for i in reversed(range(len(steps))):
        if steps[i].name == "LOAD_FAST_AND_CLEAR":
            _separate_variable(steps, i)
    cells = code.co_cellvars + code.co_freevars
    return [
        step._replace(name="LOAD_CLOSURE")
        if step.name == "LOAD_FAST" and step.value in cells
        else step
        for step in steps
    ]


def _separate_variable(steps: list[Instruction], start: int) -> None:
    """Rename an inlined comprehension's variable, which Python sets aside and later restores."""
    name = steps[start].value
    header = next(i for i in range(start, len(steps)) if steps[i].name == "FOR_ITER")
    body = range(header, steps[header].target)
    if any(steps[i].name == "STORE_DEREF" and steps[i].value == name for i in body):
        return  # closures know it by its name
    for i in body:
        if "_FAST" in steps[i].name and steps[i].value == name:
            steps[i] = steps[i]._replace(value=f"{name} {start}")
    steps[start] = steps[start]._replace(name="SET_ASIDE")
    for i in range(body.stop, len(steps)):
        if steps[i].name == "STORE_FAST" and steps[i].value == name:
            steps[i] = steps[i]._replace(name="RESTORE")
            return


flow_of = functools.lru_cache(maxsize=1024)(Flow)
