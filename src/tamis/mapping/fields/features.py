"""`rank_feature` and `rank_features`: positive numbers that only raise scores.

As in Lucene, a value keeps 9 significant bits. Those of a float32 fill the low 16 bits of a number in the column, and a
hash of the feature's name the other 48, so that one feature is one range of numbers.
"""

import struct
from collections.abc import Iterator
from functools import cached_property
from typing import Any

import mmh3
import numpy as np

from tamis.errors import IllegalArgumentError
from tamis.mapping.fields.base import Entry, FieldType, Identity, as_given
from tamis.mapping.fields.numbers import read_number
from tamis.mapping.parameters import Parameter, boolean, scalar, show
from tamis.native import F32, I64
from tamis.segment.schema import FieldSpec, NumbersSpec

VALUE_MASK = 0xFFFF
DROPPED_BITS = 15
_FLOAT32 = np.finfo(np.float32)


def feature_values(encoded: I64) -> F32:
    return ((encoded & VALUE_MASK) << DROPPED_BITS).astype(np.int32).view(np.float32)


class FeatureField(FieldType, without=("store",)):
    searchable = False

    positive_score_impact = Parameter("positive_score_impact", True, boolean)

    @cached_property
    def spec(self) -> FieldSpec | None:
        return NumbersSpec(self.name)

    def encode(self, value: Any) -> int:
        number = float(read_number(value))
        kept = number if self.positive_score_impact or not number else 1 / number
        if not float(_FLOAT32.tiny) <= kept <= float(_FLOAT32.max):
            raise IllegalArgumentError(f"featureValue must be a positive normal float, got: {number} for [{self.name}]")
        return int.from_bytes(struct.pack(">f", kept)) >> DROPPED_BITS

    def fetched_value(self, value: Any, format: str | None) -> Any:
        return as_given(value)


class RankFeatureField(FeatureField):
    type = "rank_feature"
    takes_one_value = True

    null_value = Parameter[Any]("null_value", None, scalar)


class RankFeaturesField(FeatureField):
    type = "rank_features"
    takes_objects = takes_members = True

    def entries(self, value: Any, document: Identity) -> Iterator[Entry]:
        if not isinstance(value, dict):
            raise IllegalArgumentError(f"[rank_features] fields must be json objects, but got [{show(value)}]")
        for name, number in value.items():
            if "." in name:
                raise IllegalArgumentError(f"[rank_features] fields do not support dots in feature names: [{name}]")
            if number is not None:
                yield self, self.code_of(name) | self.encode(number)

    @staticmethod
    def code_of(feature: str) -> int:
        return mmh3.hash64(feature)[0] & ~VALUE_MASK
