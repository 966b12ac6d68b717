"""The base of every group of settings: typed, frozen, and checked when built."""

from typing import Annotated, Any, Self

from pydantic import BaseModel, ConfigDict, Field, ValidationError, field_validator

from zoo.errors import ZooError, unknown

Share = Annotated[float, Field(ge=0, le=1)]
Rate = Annotated[float, Field(gt=0, le=1)]


class Settings(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True, allow_inf_nan=False, validate_default=True)

    @field_validator("*", mode="wrap")
    @classmethod
    def _true_is_no_number(cls, value: Any, convert: Any) -> Any:
        converted = convert(value)
        if isinstance(value, bool) and not isinstance(converted, bool):
            raise ValueError("should be a number")
        return converted

    @classmethod
    def parse(cls, values: Any, prefix: str = "") -> Self:
        """Build from plain values. A bad one is refused by its dotted name, which starts with `prefix`."""
        try:
            return cls.model_validate(values)
        except ValidationError as invalid:
            lines = []
            for error in invalid.errors():
                key = ".".join(filter(None, [prefix, *map(str, error["loc"])]))
                if error["type"] == "extra_forbidden" and len(error["loc"]) == 1:
                    keys = (f"{prefix}.{name}".lstrip(".") for name in cls.model_fields)
                    lines.append(str(unknown("key", key, keys)))
                elif error["loc"] and error["type"] != "missing":
                    lines.append(f"{key}={error['input']}: {error['msg'].removeprefix('Value error, ')}.")
                else:
                    lines.append(f"{key}: {error['msg'].removeprefix('Value error, ')}.")
            raise ZooError("\n".join(lines)) from None

    def plain(self) -> dict[str, Any]:
        return self.model_dump(mode="json")


def flatten(tree: dict[str, Any], prefix: str = "") -> dict[str, Any]:
    """Nested settings under the dotted names that users type."""
    flat: dict[str, Any] = {}
    for key, value in tree.items():
        flat |= flatten(value, f"{prefix}{key}.") if isinstance(value, dict) else {prefix + key: value}
    return flat
