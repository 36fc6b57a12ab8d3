"""The base of all typed settings."""

from collections.abc import Mapping
from typing import TYPE_CHECKING, Any, Self

from pydantic import BaseModel, ConfigDict, ValidationError

from mobility_core.errors import SettingsError

if TYPE_CHECKING:
    from pydantic_core import ErrorDetails


class Section(BaseModel):
    """A block of `params.yaml`. Unknown keys and impossible values are refused."""

    model_config = ConfigDict(
        frozen=True, extra="forbid", coerce_numbers_to_str=True, allow_inf_nan=False, defer_build=True
    )

    @classmethod
    def parse(cls, values: Mapping[str, Any] | None, prefix: str = "") -> Self:
        """Check `values`, and name each faulty one by its dotted key under `prefix`."""
        try:
            return cls.model_validate({} if values is None else values)
        except ValidationError as error:
            sentences = [cls._describe(fault, prefix) for fault in error.errors()]
            raise SettingsError("\n".join(sentences)) from None

    @classmethod
    def _describe(cls, fault: "ErrorDetails", prefix: str) -> str:
        """One of pydantic's errors as a sentence that begins with the setting's dotted key."""
        path = fault["loc"]
        key = ".".join(str(part) for part in (prefix, *path) if part != "")
        if fault["type"] != "extra_forbidden":
            reason = fault["msg"].removeprefix("Value error, ")
            return f"{key} cannot be {fault['input']!r}: {reason}."
        known_keys = cls._keys_under(path[:-1])
        if not known_keys:
            return f"{key} is not a setting. Remove it."
        return f"{key} is not a setting. The settings there are: {', '.join(known_keys)}."

    @classmethod
    def _keys_under(cls, path: tuple[int | str, ...]) -> list[str]:
        """The keys of the section at `path`. There are none if the path leads through anything but sections."""
        fields: Mapping[Any, Any] = cls.model_fields
        for part in path:
            if part not in fields:
                return []
            fields = getattr(fields[part].annotation, "model_fields", {})
        return list(fields)
