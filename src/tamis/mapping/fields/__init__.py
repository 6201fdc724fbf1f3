"""The field types. A new one needs a class and a line in `FIELD_TYPES`."""

from typing import Any

from tamis.errors import MapperParsingError
from tamis.mapping.fields import numbers, ranges
from tamis.mapping.fields.alias import AliasField
from tamis.mapping.fields.base import Bounds, Environment, FieldType, NumbersField, TermsField
from tamis.mapping.fields.binary import BinaryField
from tamis.mapping.fields.boolean import BooleanField
from tamis.mapping.fields.completion import CompletionField
from tamis.mapping.fields.date import DateField, DateNanosField
from tamis.mapping.fields.dense_vector import DenseVectorField
from tamis.mapping.fields.features import RankFeatureField, RankFeaturesField
from tamis.mapping.fields.geo_point import GeoPointField
from tamis.mapping.fields.geo_shape import GeoShapeField
from tamis.mapping.fields.ip import IpField
from tamis.mapping.fields.join import JoinField
from tamis.mapping.fields.keywords import ConstantKeywordField, FlattenedField, WildcardField
from tamis.mapping.fields.numbers import NumericField
from tamis.mapping.fields.strings import KeywordField, StringField, TextField
from tamis.mapping.fields.texts import MatchOnlyTextField, SearchAsYouTypeField, TokenCountField
from tamis.mapping.parameters import Definition, show

__all__ = [
    "AliasField",
    "BinaryField",
    "BooleanField",
    "Bounds",
    "ConstantKeywordField",
    "DateField",
    "DenseVectorField",
    "Environment",
    "FieldType",
    "GeoPointField",
    "GeoShapeField",
    "IpField",
    "JoinField",
    "KeywordField",
    "NumbersField",
    "NumericField",
    "StringField",
    "TermsField",
    "TextField",
    "build_field",
]

FIELD_TYPES: dict[str, type[FieldType]] = {
    field_class.type: field_class
    for field_class in (
        AliasField,
        BinaryField,
        BooleanField,
        CompletionField,
        ConstantKeywordField,
        DateField,
        DateNanosField,
        DenseVectorField,
        FlattenedField,
        GeoPointField,
        GeoShapeField,
        IpField,
        JoinField,
        KeywordField,
        MatchOnlyTextField,
        RankFeatureField,
        RankFeaturesField,
        SearchAsYouTypeField,
        TextField,
        TokenCountField,
        WildcardField,
        numbers.ByteField,
        numbers.DoubleField,
        numbers.FloatField,
        numbers.HalfFloatField,
        numbers.IntegerField,
        numbers.LongField,
        numbers.ScaledFloatField,
        numbers.ShortField,
        numbers.UnsignedLongField,
        ranges.DateRangeField,
        ranges.DoubleRangeField,
        ranges.FloatRangeField,
        ranges.IntegerRangeField,
        ranges.IpRangeField,
        ranges.LongRangeField,
    )
}


def build_field(name: str, definition: Definition, environment: Environment) -> FieldType:
    """A field with its multi-fields."""
    given = dict(definition)
    type_name, multi_fields = show(given.pop("type")), given.pop("fields", None) or {}
    if type_name not in FIELD_TYPES:
        raise MapperParsingError(f"No handler for type [{type_name}] declared on field [{name}]")
    if not isinstance(multi_fields, dict):
        raise MapperParsingError(f"Expected map for property [fields] on field [{name}] but got [{show(multi_fields)}]")
    field = FIELD_TYPES[type_name](name, given, environment)
    if multi_fields and not field.takes_multi_fields:
        raise MapperParsingError(f"[{type_name}] field [{name}] does not support [fields]")
    field.multi_fields = {key: _build_multi_field(name, key, part, environment) for key, part in multi_fields.items()}
    return field


def _build_multi_field(parent: str, key: str, definition: Any, environment: Environment) -> FieldType:
    if "." in key or not key.strip():
        raise MapperParsingError(
            f"Field name [{key}] which is a multi field of [{parent}] cannot be blank or contain '.'"
        )
    if not isinstance(definition, dict) or "type" not in definition:
        raise MapperParsingError(f"no type specified for property [{key}]")
    if definition.get("fields"):
        raise MapperParsingError(f"Encountered a multi-field [{key}] which itself contains a multi-field.")
    field = build_field(f"{parent}.{key}", definition, environment)
    if not field.takes_multi_fields:
        raise MapperParsingError(f"Type [{field.type}] cannot be used in multi field [{field.name}]")
    if field.copy_to:
        raise MapperParsingError(f"[copy_to] may not be used to copy from a multi-field: [{field.name}]")
    return field
