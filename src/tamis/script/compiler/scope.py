"""Which variables and functions a part of a script can see, and where a frame keeps each variable."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any

from tamis.script.classes import Function
from tamis.script.errors import illegal
from tamis.script.syntax.nodes import Parameter

Frame = list[Any]
Code = Callable[[Frame], Any]

RESULT = 0  # the slot of a frame in which `return` leaves its value
MAX_DEPTH = 250  # of the tree, in which each operator of a chain is a level


@dataclass(slots=True)
class Variable:
    type: str
    slot: int
    is_used: bool = False


@dataclass(slots=True)
class Callee:
    """A function. One of the script's own gets its `call` last, so that functions can call each other."""

    returns: str
    call: Function


class Scope:
    """Of one function, or of the script's body. A lambda works on a copy of its function's frame."""

    def __init__(self, functions: dict[tuple[str, int], Callee]) -> None:
        self.functions = functions
        self.frame_size = RESULT + 1
        self.first_writable_slot = 0  # a lambda cannot assign what it captures
        self.loops = 0
        self.depth = 0
        self._variables: dict[str, Variable] = {}

    def declare(self, parameter: Parameter) -> Variable:
        if parameter.name in self._variables:
            raise illegal(f"variable [{parameter.name}] is already defined", parameter.at)
        self._variables[parameter.name] = variable = Variable(parameter.type, self.frame_size)
        self.frame_size += 1
        return variable

    def has(self, name: str) -> bool:
        return name in self._variables

    def variable(self, name: str, at: int) -> Variable:
        if name not in self._variables:
            raise illegal(f"cannot resolve symbol [{name}]", at)
        self._variables[name].is_used = True
        return self._variables[name]

    @contextmanager
    def block(self) -> Iterator[None]:
        count = len(self._variables)
        yield
        while len(self._variables) > count:
            self._variables.popitem()

    @contextmanager
    def loop(self) -> Iterator[None]:
        self.loops += 1
        with self.block():
            yield
        self.loops -= 1

    @contextmanager
    def lambda_body(self) -> Iterator[None]:
        outer = self.first_writable_slot, self.loops
        self.first_writable_slot, self.loops = self.frame_size, 0
        with self.block():
            yield
        self.first_writable_slot, self.loops = outer
