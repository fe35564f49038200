"""Stages one call of a function, instruction by instruction."""

from __future__ import annotations

import copy
import inspect
import re
import sys
import sysconfig
from collections.abc import Callable
from types import CodeType
from typing import Any

from mcframe.core.compiler import arrays, attributes, calls, ir, operators, scalars
from mcframe.core.compiler.control import RETURNED, Control, Cursor
from mcframe.core.compiler.flow import Instruction, flow_of, runs_at_once
from mcframe.core.compiler.ir import Location, Unsupported, builder
from mcframe.core.compiler.merge import UNBOUND
from mcframe.core.compiler.table import direct
from mcframe.core.compiler.values import (
    IDLE_CONTEXT,
    Closure,
    Dict,
    List,
    Maybe,
    generator,
    items_of,
)
from mcframe.core.errors import PACKAGE_ROOT

NULL = object()  # what the interpreter pushes beside a callable that has no `self`
MOST_DEPTH = 40  # of calls
_SET_ASIDE = object()  # in place of a variable that a comprehension leaves alone
_INSTALLED = tuple({sysconfig.get_path(name) for name in ("stdlib", "purelib", "platlib")})
_CONSTRUCTS = {  # by a part of the instruction's name
    "IMPORT": "an import inside a function",
    "_GLOBAL": "assigning to a global",
    "DELETE": "`del`",
    "MATCH": "this pattern",
    "GET_LEN": "this pattern",
    "CLASS": "a class inside a function",
    "SET": "a set",
    "FORMAT": "formatting text",
    "CONVERT": "formatting text",
}


class Frame(Control):
    """Each method in capitals stages the instruction of that name, as `dis` documents it."""

    def __init__(
        self,
        code: CodeType,
        variables: dict[str, Any],
        global_named: Callable[[str], Any],
        free_named: Callable[[str], Any],
    ) -> None:
        super().__init__(flow_of(code), variables)
        self.code, self.global_named, self.free_named = code, global_named, free_named
        self.is_users = _is_users(code.co_filename, builder().location)
        self.keywords: tuple[str, ...] = ()
        self.receiver = variables[code.co_varnames[0]] if code.co_argcount else None
        self.yielded: List | None = None
        if code.co_flags & inspect.CO_GENERATOR:  # it is run to its end at once
            builder().instruction = code
            self.yielded = List()

    def result(self) -> Any:
        with ir.setting(location=builder().location, depth=builder().depth + 1):
            try:
                self._check()
                value = self.run()
            except calls.ForeignRandomness:
                raise
            except Unsupported as error:
                error.location = error.location or builder().location
                raise
            except Exception as error:  # the interpreter will raise it too, or do better
                problem = Unsupported(_in_plain_words(error))
                problem.location = builder().location
                raise problem from error
        return value if self.yielded is None else generator(self.yielded)

    def _check(self) -> None:
        self._locate(self.flow.handler_line or self.code.co_firstlineno)
        if self.flow.handler_line:
            raise Unsupported("`try` is not compiled")
        if self.yielded is not None and self.code.co_name != "<genexpr>":
            raise Unsupported("a function that yields is not compiled")
        if self.code.co_flags & (inspect.CO_COROUTINE | inspect.CO_ASYNC_GENERATOR):
            raise Unsupported("`async` is not compiled")
        if builder().depth > MOST_DEPTH:
            raise Unsupported("recursion is not compiled")

    def _locate(self, line: int) -> None:
        if self.is_users:
            builder().location = Location(self.code.co_filename, line, self.code.co_qualname)

    def execute(self, step: Instruction) -> bool | None:
        builder().instruction = self.code, self.position
        self._locate(step.line)
        return self._handler(step.name)(step)

    def _handler(self, name: str) -> Callable[[Instruction], bool | None]:
        if not hasattr(self, name):
            known = (words for part, words in _CONSTRUCTS.items() if part in name)
            raise Unsupported(f"{next(known, 'this syntax')} is not compiled")
        return getattr(self, name)

    def push(self, value: Any) -> None:
        self.stack.append(value)

    def pop(self, count: int) -> list[Any]:
        values = self.stack[len(self.stack) - count :]
        del self.stack[len(self.stack) - count :]
        return values

    # Variables

    def named(self, name: str) -> Any:
        if name in self.code.co_freevars:
            return self.free_named(name)
        value = self.variables.get(name, UNBOUND)
        problem = f"{name.split()[0]!r} is used before it is assigned"
        if value is UNBOUND:
            raise Unsupported(problem)
        if isinstance(value, Maybe):
            ir.guard(value.assigned, UnboundLocalError, problem)
            return value.value
        return value

    def LOAD_CONST(self, step: Instruction) -> None:
        huge = isinstance(step.value, int) and abs(step.value) >= 2**63
        self.push(float(step.value) if huge else step.value)

    def LOAD_COMMON_CONSTANT(self, step: Instruction) -> None:
        # Python compares `all` and `any` with these, to take a short cut that is no use here.
        self.push(None)

    def LOAD_FAST(self, step: Instruction) -> None:
        self.push(self.named(step.value))

    LOAD_DEREF = LOAD_FAST

    def LOAD_FAST_AND_CLEAR(self, step: Instruction) -> None:
        self.push(self.variables.pop(step.value, UNBOUND))

    def LOAD_CLOSURE(self, step: Instruction) -> None:
        self.push(None)  # a Closure finds its variables in this frame

    def SET_ASIDE(self, step: Instruction) -> None:
        self.push(_SET_ASIDE)

    def STORE_FAST(self, step: Instruction) -> None:
        if (value := self.stack.pop()) is not _SET_ASIDE:
            self.variables[step.value] = value

    RESTORE = STORE_FAST  # which liveness must not take for an assignment

    def STORE_DEREF(self, step: Instruction) -> None:
        if step.value in self.code.co_freevars:
            raise Unsupported("assigning to a nonlocal is not compiled")
        ir.note_change()
        self.STORE_FAST(step)

    def DELETE_FAST(self, step: Instruction) -> None:
        self.variables[step.value] = UNBOUND

    def LOAD_GLOBAL(self, step: Instruction) -> None:
        self.stack += [NULL] * (step.arg & 1)
        self.push(self.global_named(step.value))

    def LOAD_ATTR(self, step: Instruction) -> None:
        owner = self.stack.pop()
        if step.name == "LOAD_METHOD" or (sys.version_info >= (3, 12) and step.arg & 1):
            self.push(NULL)
        self.push(attributes.attribute(owner, step.value))

    LOAD_METHOD = LOAD_ATTR

    def LOAD_SUPER_ATTR(self, step: Instruction) -> None:
        _, cls, receiver = self.pop(3)
        self.stack += [NULL] * (step.arg & 1)
        self.push(attributes.attribute(attributes.Super(cls, receiver), step.value))

    def STORE_ATTR(self, step: Instruction) -> None:
        value, owner = self.pop(2)
        attributes.set_attribute(owner, step.value, value)

    # The stack

    def POP_TOP(self, step: Instruction) -> None:
        self.stack.pop()

    def PUSH_NULL(self, step: Instruction) -> None:
        self.push(NULL)

    def COPY(self, step: Instruction) -> None:
        self.push(self.stack[-step.arg])

    def SWAP(self, step: Instruction) -> None:
        self.stack[-1], self.stack[-step.arg] = self.stack[-step.arg], self.stack[-1]

    # Operators

    def BINARY_OP(self, step: Instruction) -> None:
        a, b = self.pop(2)
        if step.text == "[]":
            self.push(operators.get_item(a, b))
        elif step.text.endswith("="):
            self.push(operators.in_place(step.text[:-1], a, b))
        else:
            self.push(operators.binary(step.text, a, b))

    def COMPARE_OP(self, step: Instruction) -> None:
        self.push(operators.binary(step.value, *self.pop(2)))

    def IS_OP(self, step: Instruction) -> None:
        self.push(operators.identical(*self.pop(2)) != bool(step.arg))

    def CONTAINS_OP(self, step: Instruction) -> None:
        found = operators.contains(self.stack.pop(), self.stack.pop())
        self.push(scalars.invert(found) if step.arg else found)

    def UNARY_NEGATIVE(self, step: Instruction) -> None:
        self.push(operators.unary("-", self.stack.pop()))

    def UNARY_POSITIVE(self, step: Instruction) -> None:
        self.push(operators.unary("+", self.stack.pop()))

    def UNARY_INVERT(self, step: Instruction) -> None:
        self.push(operators.unary("~", self.stack.pop()))

    def TO_BOOL(self, step: Instruction) -> None:
        self.push(operators.truth(self.stack.pop()))

    def UNARY_NOT(self, step: Instruction) -> None:
        self.push(scalars.invert(operators.truth(self.stack.pop())))

    def CALL_INTRINSIC_1(self, step: Instruction) -> None:
        self._handler(step.text.removeprefix("INTRINSIC_"))(step)

    def BINARY_SUBSCR(self, step: Instruction) -> None:
        self.push(operators.get_item(*self.pop(2)))

    def STORE_SUBSCR(self, step: Instruction) -> None:
        value, container, key = self.pop(3)
        operators.set_item(container, key, value)

    def BUILD_SLICE(self, step: Instruction) -> None:
        self.push(slice(*self.pop(step.arg or 2)))

    def BINARY_SLICE(self, step: Instruction) -> None:
        self.BUILD_SLICE(step)
        self.BINARY_SUBSCR(step)

    def STORE_SLICE(self, step: Instruction) -> None:
        self.BUILD_SLICE(step)
        self.STORE_SUBSCR(step)

    # Containers

    def BUILD_TUPLE(self, step: Instruction) -> None:
        self.push(tuple(self.pop(step.arg)))

    def BUILD_LIST(self, step: Instruction) -> None:
        self.push(List(tuple(self.pop(step.arg))))

    def LIST_APPEND(self, step: Instruction) -> None:
        value = self.stack.pop()
        self.stack[-step.arg].append(value)

    def LIST_EXTEND(self, step: Instruction) -> None:
        values = self.stack.pop()
        self.stack[-step.arg].extend(values)

    def LIST_TO_TUPLE(self, step: Instruction) -> None:
        items = items_of(self.stack.pop())
        self.push(tuple(items) if items.mixed else items)

    def BUILD_MAP(self, step: Instruction) -> None:
        flat = self.pop(2 * step.arg)
        self.push(Dict(zip(flat[::2], flat[1::2], strict=True)))

    def BUILD_CONST_KEY_MAP(self, step: Instruction) -> None:
        *values, keys = self.pop(step.arg + 1)
        self.push(Dict(zip(keys, values, strict=True)))

    def MAP_ADD(self, step: Instruction) -> None:
        key, value = self.pop(2)
        self.stack[-step.arg][key] = value

    def DICT_UPDATE(self, step: Instruction) -> None:
        for key, value in operators.as_dict(self.stack.pop()).items():
            self.stack[-step.arg][key] = value

    DICT_MERGE = DICT_UPDATE

    def UNPACK_SEQUENCE(self, step: Instruction) -> None:
        items = items_of(self.stack.pop())
        arrays.same_length(step.arg, items.length)
        self.stack += reversed([items.item(i) for i in range(step.arg)])

    def UNPACK_EX(self, step: Instruction) -> None:
        items = list(items_of(self.stack.pop()))
        first, last = step.arg % 256, len(items) - step.arg // 256
        if last < first:
            raise Unsupported("there are too few values to unpack")
        self.stack += reversed([*items[:first], List(tuple(items[first:last])), *items[last:]])

    # Functions

    def KW_NAMES(self, step: Instruction) -> None:
        self.keywords = self.code.co_consts[step.arg]

    def CALL_KW(self, step: Instruction) -> None:
        self.keywords = self.stack.pop()
        self.CALL(step)

    def CALL(self, step: Instruction) -> None:
        function, *args = (value for value in self.pop(step.arg + 2) if value is not NULL)
        names, self.keywords = self.keywords, ()
        count = len(args) - len(names)
        if function is super:
            self.push(attributes.Super(*(args or (self.named("__class__"), self.receiver))))
        else:
            kwargs = dict(zip(names, args[count:], strict=True))
            self.push(calls.call(function, *args[:count], **kwargs))

    def CALL_FUNCTION_EX(self, step: Instruction) -> None:
        count = 4 if step.arg is None or step.arg & 1 else 3
        function, args, *kwargs = (value for value in self.pop(count) if value is not NULL)
        self.push(calls.call(function, *items_of(args), **(kwargs[0] if kwargs else {})))

    def MAKE_FUNCTION(self, step: Instruction) -> None:
        closure = Closure(self.stack.pop(), self)
        if runs_at_once(closure.code):  # its variables aren't kept alive beyond this point
            closure.parent = copy.copy(self)
            closure.parent.variables = dict(self.variables)
        for flag in (8, 4, 2, 1):
            if flag & (step.arg or 0):
                closure.complete(flag, self.stack.pop())
        self.push(closure)

    def SET_FUNCTION_ATTRIBUTE(self, step: Instruction) -> None:
        value, closure = self.pop(2)
        closure.complete(step.arg, value)
        self.push(closure)

    def RETURN_GENERATOR(self, step: Instruction) -> None:
        self.push(None)

    def YIELD_VALUE(self, step: Instruction) -> None:
        assert self.yielded is not None
        self.yielded.append(self.stack.pop())
        self.push(None)

    def RETURN_CONST(self, step: Instruction) -> bool:
        self.LOAD_CONST(step)
        return self.RETURN_VALUE(step)

    def RETURN_VALUE(self, step: Instruction) -> bool:
        del self.stack[:-1]
        return self.go_to(RETURNED)

    # `with`

    def BEFORE_WITH(self, step: Instruction) -> None:
        self.LOAD_SPECIAL(step)
        self.stack[-1] = None  # what entering returns

    def LOAD_SPECIAL(self, step: Instruction) -> None:
        if self.stack.pop() is not IDLE_CONTEXT:
            raise Unsupported("`with` compiles only for np.errstate")
        self.stack += [_do_nothing, NULL]

    # Jumps

    def JUMP(self, step: Instruction) -> bool:
        return self.go_to(step.target)

    def POP_JUMP_IF_TRUE(self, step: Instruction) -> bool:
        return self.go_to(step.target, operators.truth(self.stack.pop()))

    def POP_JUMP_IF_FALSE(self, step: Instruction) -> bool:
        return self.go_to(step.target, scalars.invert(operators.truth(self.stack.pop())))

    def POP_JUMP_IF_NONE(self, step: Instruction) -> bool:
        return self.go_to(step.target, self.stack.pop() is None)

    def POP_JUMP_IF_NOT_NONE(self, step: Instruction) -> bool:
        return self.go_to(step.target, self.stack.pop() is not None)

    def JUMP_IF_TRUE_OR_POP(self, step: Instruction) -> bool:
        condition = operators.truth(self.stack[-1])
        left = self.go_to(
            step.target, condition if "TRUE" in step.name else scalars.invert(condition)
        )
        self.stack.pop()
        return left

    JUMP_IF_FALSE_OR_POP = JUMP_IF_TRUE_OR_POP

    def GET_ITER(self, step: Instruction) -> None:
        if not isinstance(self.stack[-1], Cursor):
            self.push(Cursor(items_of(self.stack.pop())))

    def FOR_ITER(self, step: Instruction) -> None:
        self.push(self.stack[-1].current)

    def END_FOR(self, step: Instruction) -> None:
        self.pop(2 if sys.version_info < (3, 13) else 1)

    def leave_loop(self, step: Instruction) -> None:
        self.stack = self.stack[:-1] if sys.version_info < (3, 12) else [*self.stack, None]
        self.go_to(step.target)


@direct
def _do_nothing(*_: Any) -> None:
    pass


def _is_users(file: str, caller: Location | None) -> bool:
    """Whether messages should quote this file, rather than the line that called into it."""
    if file.startswith(_INSTALLED) and caller and not caller.file.startswith(_INSTALLED):
        return False
    return not file.startswith(PACKAGE_ROOT)


def _in_plain_words(error: Exception) -> str:
    if isinstance(error, RecursionError):
        return "something is nested too deeply"
    text = re.sub(r"'([A-Z]\w+)'", lambda m: repr(ir.PLAIN_NAMES.get(m[1], m[1])), str(error))
    return f"{type(error).__name__}: {text}"
