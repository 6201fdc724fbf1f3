"""`dense_vector`: a fixed number of floats or bytes. Segments hold both kinds as float32."""

from functools import cached_property
from typing import Any

import numpy as np

from tamis.errors import IllegalArgumentError, MapperParsingError
from tamis.mapping.fields.base import Environment, FieldType, Form, NumberText, Shortcut, as_given
from tamis.mapping.parameters import Definition, Parameter, Update, boolean, count, json_object, one_of, show
from tamis.native import F32
from tamis.segment.graphs import GraphSpec
from tamis.segment.schema import FieldSpec, VectorsSpec
from tamis.segment.vectors import Metric

MAX_DIMS = 4096
LEAST_DYNAMIC_DIMS = 128  # an unmapped array of that many floats is taken for a vector
LEAST_BYTE, GREATEST_BYTE = -128, 127
UNIT_TOLERANCE = 1e-3  # of a unit vector's squared magnitude

# Each type of `index_options`, and how its graph encodes vectors. The others have no graph.
GRAPH_ENCODINGS = {"hnsw": "Flat", "int8_hnsw": "SQ8", "int4_hnsw": "SQ4", "bbq_hnsw": "SQ4"}
FLAT_TYPES = ("flat", "int8_flat", "int4_flat", "bbq_flat")
GRAPH_DEFAULTS = {"m": 16, "ef_construction": 100}
GRAPH_LIMITS = {"m": (2, 512), "ef_construction": (1, 3200)}


def _dims(value: Any) -> int:
    if not 1 <= count(value) <= MAX_DIMS:
        raise ValueError(f"The number of dimensions should be in the range [1, {MAX_DIMS}] but was [{show(value)}]")
    return count(value)


def _index_options(value: Any) -> Definition:
    given = dict(json_object(value))
    if "type" not in given:
        raise ValueError("[index_options] requires field [type] to be configured")
    options: Definition = {"type": one_of(*GRAPH_ENCODINGS, *FLAT_TYPES)(given.pop("type"))}
    for key, (least, most) in GRAPH_LIMITS.items() if options["type"] in GRAPH_ENCODINGS else ():
        options[key] = count(given.pop(key, GRAPH_DEFAULTS[key]))
        if not least <= options[key] <= most:
            raise ValueError(f"[{key}] must be from {least} to {most}, but was [{options[key]}]")
    if given:
        raise ValueError(f"[index_options] of type [{options['type']}] do not support [{min(given)}]")
    return options


class DenseVectorField(FieldType, without=("store", "copy_to", "boost")):
    type = "dense_vector"
    takes_multi_fields = False

    dims = Parameter[int | None]("dims", None, _dims, Update.ONCE)  # the first vector decides, if it is not given
    element_type = Parameter("element_type", "float", one_of("float", "byte"))
    index = Parameter("index", True, boolean, echoed=True)
    metric = Parameter("similarity", Metric.COSINE.value, one_of(*Metric))
    index_options = Parameter[Definition](
        "index_options", {"type": "hnsw", **GRAPH_DEFAULTS}, _index_options, Update.FREELY
    )

    def configure(self, environment: Environment) -> None:
        if not self.index and (needless := self.given.keys() & {"similarity", "index_options"}):
            raise MapperParsingError(
                f"Field [{min(needless)}] can only be specified for a field of type [dense_vector] when it is indexed"
            )
        self.holds_bytes = self.element_type == "byte"
        self._needs_unit = self.metric == Metric.DOT_PRODUCT and not self.holds_bytes
        form = Form.BYTE_VECTOR if self.holds_bytes else Form.UNIT_VECTOR if self._needs_unit else Form.VECTOR
        self.shortcut = Shortcut(form, self.dims or 0)

    @cached_property
    def spec(self) -> FieldSpec | None:
        return VectorsSpec(self.name)

    @cached_property
    def graph(self) -> GraphSpec | None:
        options = self.index_options
        if not self.index or options["type"] in FLAT_TYPES:
            return None
        encoding = GRAPH_ENCODINGS[options["type"]]
        if self.holds_bytes:  # for a cosine they are scaled, and so are bytes no more
            encoding = "SQ8" if self.metric == Metric.COSINE else "SQ8_direct_signed"
        return GraphSpec(Metric(self.metric), encoding, options["m"], options["ef_construction"])

    def printed_parameters(self, include_defaults: bool = False) -> Definition:
        printed = super().printed_parameters(include_defaults)
        if self.index:
            return printed | {"index": True, "similarity": self.metric}
        return {key: value for key, value in printed.items() if key not in ("similarity", "index_options")}

    def encode(self, value: Any) -> bytes:
        return self.comparable(value, "document").tobytes()

    def fetched_value(self, value: Any, format: str | None) -> Any:
        """It is given one element at a time."""
        if format is not None:
            self.check_format(format)
        return as_given(value)

    def elements(self, value: Any) -> F32:
        """Of an array of numbers or, for bytes, of hexadecimal text."""
        if self.holds_bytes and type(value) is str:
            try:
                return np.frombuffer(bytes.fromhex(value), np.int8).astype(np.float32)
            except ValueError:
                raise IllegalArgumentError(f"The vector of field [{self.name}] is not hexadecimal text") from None
        if not isinstance(value, list) or not all(map(_is_number_type, set(map(type, value)))):
            raise IllegalArgumentError(f"A vector of field [{self.name}] must be one flat array of numbers")
        try:
            with np.errstate(over="ignore"):
                return np.array(value, np.float32)
        except OverflowError:
            raise self._not_finite() from None

    def vector(self, value: Any, origin: str) -> F32:
        """`origin` is "document" or "query"."""
        vector = self.elements(value)
        if len(vector) != self.dims:
            raise IllegalArgumentError(
                f"The {origin} vector has a different number of dimensions [{len(vector)}] than the [dense_vector] "
                f"field [{self.name}], which has [{self.dims}]"
            )
        if not np.isfinite(np.vdot(vector, vector)):
            raise self._not_finite()
        if self.holds_bytes and (vector != vector.round().clip(LEAST_BYTE, GREATEST_BYTE)).any():
            raise IllegalArgumentError(
                f"element_type [byte] vectors only support integers between [{LEAST_BYTE}, {GREATEST_BYTE}]"
            )
        return vector

    def comparable(self, value: Any, origin: str) -> F32:
        """A vector that also suits the field's similarity."""
        vector = self.vector(value, origin)
        squared = float(np.vdot(vector, vector))
        if self.index and self.metric == Metric.COSINE and not squared:
            raise IllegalArgumentError("The [cosine] similarity does not support vectors with zero magnitude.")
        if self._needs_unit and abs(squared - 1) > UNIT_TOLERANCE:
            raise IllegalArgumentError(
                f"The [dot_product] similarity can only be used with unit-length vectors, not [{squared**0.5:.6g}]."
            )
        return vector

    def _not_finite(self) -> IllegalArgumentError:
        return IllegalArgumentError(
            f"The vectors of field [{self.name}] do not support NaN or infinite values or magnitudes"
        )


def _is_number_type(kind: type) -> bool:
    return kind is NumberText or (kind is not bool and issubclass(kind, int | float | np.number))
