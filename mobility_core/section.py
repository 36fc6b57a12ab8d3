"""The base of all typed settings."""

from collections.abc import Mapping
from typing import Any, Self

from pydantic import BaseModel, ConfigDict, ValidationError

from mobility_core.errors import SettingsError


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
            faults = []
            for fault in error.errors():
                key = ".".join(str(part) for part in (prefix, *fault["loc"]) if part != "")
                if fault["type"] == "extra_forbidden":
                    faults.append(f"{key} is not a setting. {cls._keys_beside(fault['loc'])}")
                else:
                    faults.append(f"{key} cannot be {fault['input']!r}: {fault['msg'].removeprefix('Value error, ')}.")
            raise SettingsError("\n".join(faults)) from None

    @classmethod
    def _keys_beside(cls, path: tuple[int | str, ...]) -> str:
        section: Any = cls
        for part in path[:-1]:
            section = getattr(getattr(section, "model_fields", {}).get(part), "annotation", None)
        keys = ", ".join(getattr(section, "model_fields", ()))
        return f"The settings there are: {keys}." if keys else "Remove it."
