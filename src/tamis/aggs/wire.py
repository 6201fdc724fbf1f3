"""How questions and partial results pass between the coordinator and the shards.

A method's annotations are its wire format: whatever msgspec can decode, and NumPy arrays of numbers or of `object`.
"""

from collections.abc import Callable
from functools import cache
from types import GenericAlias
from typing import Any, TypeVar, get_type_hints

import numpy as np
from msgspec import Struct, msgpack

MethodT = TypeVar("MethodT", bound=Callable[..., Any])

MATCHES = 0  # the feed at the top
_ARRAY = 1  # the code of the MessagePack extension


def on_shards(method: MethodT) -> MethodT:
    """Lets a coordinator call the method on shards. It takes a feed, and then the arguments of the call."""
    vars(method)["is_on_shards"] = True
    return method


class Call(Struct, array_like=True, gc=False):
    """Of a method of an aggregation."""

    feed: int  # the number of the route that gives it, or MATCHES
    aggregation: int
    method: str
    arguments: Any


class Route(Struct, array_like=True, gc=False):
    call: Call
    bucket_count: int


class Round(Struct, array_like=True, gc=False):
    routes: dict[int, Route]  # all that the questions' feeds come through
    questions: list[Call]

    @property
    def calls(self) -> list[Call]:
        return [*self.questions, *(route.call for route in self.routes.values())]


def encode(value: object) -> bytes:
    return _ENCODER.encode(value)


def decode(data: bytes, kind: Any) -> Any:
    return _decoder(kind).decode(data)


def decode_round(data: bytes, method_of: Callable[[Call], Any]) -> Round:
    asked: Round = decode(data, Round)
    for call in asked.calls:
        if call.arguments:
            types = GenericAlias(tuple, argument_types(method_of(call).__func__)[: len(call.arguments)])
            call.arguments = decode(encode(call.arguments), types)
    return asked


@cache
def argument_types(function: Callable[..., Any]) -> Any:
    return tuple(get_type_hints(function).values())[1:-1]


@cache
def answer_type(function: Callable[..., Any]) -> Any:
    return get_type_hints(function)["return"]


def _to_wire(value: object) -> object:
    if isinstance(value, np.generic):
        return value.item()
    if not isinstance(value, np.ndarray):
        raise NotImplementedError(f"a [{type(value).__name__}] cannot pass between nodes")
    items = value.ravel().tolist() if value.dtype == object else np.ascontiguousarray(value).data
    return msgpack.Ext(_ARRAY, encode((value.dtype.str, value.shape, items)))


def _read_array(_code: int, data: memoryview) -> object:
    dtype, shape, items = _ARRAY_DECODER.decode(data)
    if isinstance(items, list) and items and isinstance(items[0], list):  # keys of many parts
        items = list(map(tuple, items))
    flat = np.fromiter(items, object, len(items)) if isinstance(items, list) else np.frombuffer(items, dtype)
    return flat.reshape(shape)


@cache
def _decoder(kind: Any) -> msgpack.Decoder[Any]:
    return msgpack.Decoder(kind, ext_hook=_read_array, dec_hook=lambda _, array: array)


_ARRAY_DECODER = msgpack.Decoder(tuple[str, list[int], bytearray | list[Any]])
_ENCODER = msgpack.Encoder(enc_hook=_to_wire)
