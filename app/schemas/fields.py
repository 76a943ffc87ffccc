"""Fields that take JSON at its word, with no coercion."""

import re
from collections.abc import Callable, Mapping
from datetime import UTC, datetime
from itertools import islice
from typing import Any

from marshmallow import RAISE, Schema, ValidationError, fields, validate

from models.codec import Json
from models.domain.media_headers import MIB
from models.domain.pacing import breathe
from models.ids import id_pattern

PATH_IDS = {
    "invocation_id": "invk",
    "session_id": "sesn",
    "agent_id": "agnt",
    "pending_input_id": "npin",
    "tool_call_id": "tcal",
    "key_id": "cred",
    "erasure_id": "ersr",
}
NO_NUL = r"^[^\u0000]*$"


class Strict(Schema):
    error_messages = {"unknown": "is not a known field", "type": "must be an object"}
    max_bytes = MIB  # of a request whose body this is
    when_empty: Json | None = None  # what such a request means by sending none, if it may

    class Meta:
        unknown = RAISE

    def load(self, data: Any, **options: Any) -> Any:
        """Only the first fault is reported, and marshmallow would describe every unknown member."""
        if isinstance(data, dict) and len(data) > len(self.fields):
            first = dict(islice(data.items(), len(self.fields) + 1))  # of which one at least is unknown
            data = first | {name: data[name] for name in self.fields if name in data}
        return super().load(data, **options)


class Matches(validate.Regexp):
    """The whole string, as in JSON Schema: Python's `$` alone would let a final newline through."""

    def __call__(self, value: Any) -> Any:
        if not self.regex.fullmatch(value):
            raise ValidationError(self.error)
        return value


TOOL_NAME = Matches(r"^[A-Za-z0-9_-]+$", error="may hold only letters, digits, `_` and `-`")
CHAT_ID_PATTERN = r"^[A-Za-z0-9_-]{1,100}$"
CHAT_ID = Matches(CHAT_ID_PATTERN, error="must be 1 to 100 letters, digits, `_` and `-`")


def not_reserved(prefix: str) -> Callable[[str], None]:
    def check(name: str) -> None:
        if name.lower().startswith(prefix):
            raise ValidationError(f"must not begin with `{prefix}`, which is reserved")

    return check


class Whole(fields.Integer):
    """10 and 10.0, but not "10", 10.5 or true."""

    def _deserialize(self, value: Any, *args: Any, **kwargs: Any) -> int:
        if type(value) is int or (type(value) is float and value.is_integer()):
            return int(value)
        raise self.make_error("invalid")


class Number(fields.Float):
    def _deserialize(self, value: Any, *args: Any, **kwargs: Any) -> Any:
        if type(value) not in (int, float):
            raise self.make_error("invalid")
        return value


class Flag(fields.Boolean):
    def _deserialize(self, value: Any, *args: Any, **kwargs: Any) -> bool:
        if not isinstance(value, bool):
            raise self.make_error("invalid")
        return value


class Moment(fields.AwareDateTime):
    """A time with its zone, or a date for its start in UTC."""

    default_error_messages = dict.fromkeys(
        ("invalid", "invalid_awareness"), "must be a time with its zone, as 2026-07-20T14:01:02Z"
    )

    def _deserialize(self, value: Any, *args: Any, **kwargs: Any) -> datetime:
        if isinstance(value, str):
            value = re.sub(r"(:[\d.]+) (?=\d\d:?\d\d$)", r"\1+", value[:64])  # a `+` that a query did not escape
            value += "T00:00Z" if re.fullmatch(r"\d{4}-\d\d-\d\d", value) else ""
        if not 1970 <= (moment := super()._deserialize(value, *args, **kwargs)).year <= 9000:
            raise ValidationError("must be in a year from 1970 to 9000")
        return moment.astimezone(UTC)


class Items(fields.List[Any]):
    """Counts before it looks inside, so that a long array is refused at once."""

    def __init__(self, item: Any, least: int, most: int, *, unique: bool = False, **options: Any) -> None:
        self._count = validate.Length(least, most, error="must have from {min} to {max} items")
        self._unique = unique
        super().__init__(fields.Nested(item) if isinstance(item, type) else item, validate=self._count, **options)

    def _deserialize(self, value: Any, *args: Any, **kwargs: Any) -> Any:
        if not isinstance(value, list):
            raise self.make_error("invalid")
        items = super()._deserialize(self._count(value), *args, **kwargs)
        if self._unique and len(set(items)) < len(items):
            raise ValidationError("must not repeat an item")
        return items


class Tagged(fields.Field[Any]):
    """An object whose `tag` member says which schema it has."""

    def __init__(self, tag: str, schemas: Mapping[str, type[Schema]], **options: Any) -> None:
        super().__init__(**options)
        self.tag, self.by_tag = tag, {name: fields.Nested(schema) for name, schema in schemas.items()}

    def _deserialize(self, value: Any, *args: Any, **kwargs: Any) -> Any:
        if not isinstance(value, dict):
            raise ValidationError("must be an object")
        if not isinstance(tag := value.get(self.tag), str) or tag not in self.by_tag:
            raise ValidationError({self.tag: [f"must be one of: {', '.join(self.by_tag)}"]})
        breathe()
        return self.by_tag[tag].deserialize(value)


class TextOr(fields.Field[Any]):
    """A string of one kind, or any other value of another."""

    def __init__(self, text: fields.Field[Any], other: fields.Field[Any], **options: Any) -> None:
        super().__init__(**options)
        self.text, self.other = text, other

    def _deserialize(self, value: Any, *args: Any, **kwargs: Any) -> Any:
        return (self.text if isinstance(value, str) else self.other).deserialize(value)


class Strings(fields.Dict):
    """An object of strings, whose errors are located by member name."""

    def __init__(self, name: Matches, value: fields.String, most: int, **options: Any) -> None:
        super().__init__(values=value, **options)
        self._name, self._value, self._most = name, value, most

    def _deserialize(self, value: Any, *args: Any, **kwargs: Any) -> Any:
        if not isinstance(value, dict):
            raise self.make_error("invalid")
        if len(value) > self._most:
            raise ValidationError(f"must have at most {self._most} members")
        for name, member in value.items():
            try:
                self._name(name)
                self._value.deserialize(member)
            except ValidationError as error:
                raise ValidationError({name: error.messages}) from None
        return value


def document(converter: Any, field: fields.Field[Any], **_: Any) -> Json:
    """Teaches apispec the two unions above."""
    if isinstance(field, TextOr):
        return {"oneOf": [converter.field2property(field.text), converter.field2property(field.other)]}
    if isinstance(field, Tagged):
        mapping = {tag: converter.field2property(choice)["$ref"] for tag, choice in field.by_tag.items()}
        choices = [{"$ref": reference} for reference in dict.fromkeys(mapping.values())]
        return {"oneOf": choices, "discriminator": {"propertyName": field.tag, "mapping": mapping}}
    return {}


def text(most: int | None = None, *checks: Callable[[str], Any], least: int = 1, **options: Any) -> fields.String:
    error = "must have from {min} to {max} characters" if most else "must not be empty"
    return fields.String(validate=[validate.Length(least, most, error=error), *checks], **options)


def key(**options: Any) -> fields.String:
    return text(255, Matches(NO_NUL, error="must not contain NUL"), **options)


def identifier(prefix: str, **options: Any) -> fields.String:
    error = f"must be `{prefix}_` and a UUIDv7 in lower case"
    return fields.String(validate=Matches(id_pattern(prefix), error=error), **options)


def is_id(prefix: str, value: str) -> bool:
    return bool(re.fullmatch(id_pattern(prefix), value))


def one_of(*choices: str, **options: Any) -> fields.String:
    return fields.String(validate=validate.OneOf(choices, error="must be one of: {choices}"), **options)


def between(least: float, most: float | None = None) -> validate.Range:
    return validate.Range(least, most, error="must be from {min} to {max}" if most else "must be at least {min}")
