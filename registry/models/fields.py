import json
from typing import TYPE_CHECKING, Any

from django.db import models

if TYPE_CHECKING:
    _Field = models.Field[Any, Any]
else:
    _Field = models.Field


class EscapedJSONField(_Field):
    """Any JSON value, stored as ASCII text.

    Text from servers goes here: PostgreSQL's text and jsonb both refuse NUL, so otherwise one character
    could stop a drift being recorded.
    """

    def get_internal_type(self) -> str:
        return "TextField"

    def get_prep_value(self, value: Any) -> str:
        return json.dumps(value, separators=(",", ":"))

    def from_db_value(self, value: str | None, *_: object) -> Any:
        return None if value is None else json.loads(value)

    def value_to_string(self, obj: models.Model) -> Any:
        return self.value_from_object(obj)
