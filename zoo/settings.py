"""The base of every group of settings: typed, frozen, and checked when built."""

from typing import Annotated, Any, Self

from pydantic import BaseModel, ConfigDict, Field, ValidationError, field_validator, model_validator

from zoo.errors import ZooError, unknown

Share = Annotated[float, Field(ge=0, le=1)]
Rate = Annotated[float, Field(gt=0, le=1)]


class Settings(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True, allow_inf_nan=False, validate_default=True)

    @model_validator(mode="before")
    @classmethod
    def _complete_groups(cls, values: Any) -> Any:
        """Setting one key of a nested group keeps the group's other defaults."""
        if not isinstance(values, dict):
            return values
        groups = {
            name: field.default for name, field in cls.model_fields.items() if isinstance(field.default, Settings)
        }
        return merge(
            {name: group.plain() for name, group in groups.items() if isinstance(values.get(name), dict)}, values
        )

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
                if error["type"] == "extra_forbidden":
                    lines.append(str(unknown("key", key, cls.dotted_keys(prefix))))
                elif error["loc"] and error["type"] != "missing":
                    lines.append(f"{key}={error['input']}: {error['msg'].removeprefix('Value error, ')}.")
                else:
                    lines.append(f"{key}: {error['msg'].removeprefix('Value error, ')}.")
            raise ZooError("\n".join(lines)) from None

    @classmethod
    def dotted_keys(cls, prefix: str = "") -> list[str]:
        keys = []
        for name, field in cls.model_fields.items():
            key = f"{prefix}.{name}".lstrip(".")
            keys += field.default.dotted_keys(key) if isinstance(field.default, Settings) else [key]
        return keys

    @classmethod
    def defaults(cls) -> dict[str, Any]:
        return cls.model_construct().plain()

    def plain(self) -> dict[str, Any]:
        return self.model_dump(mode="json")


def merge(base: dict[str, Any], changes: dict[str, Any]) -> dict[str, Any]:
    def merged(key: str, value: Any) -> Any:
        return merge(base[key], value) if isinstance(base.get(key), dict) and isinstance(value, dict) else value

    return base | {key: merged(key, value) for key, value in changes.items()}


def flatten(tree: dict[str, Any], prefix: str = "") -> dict[str, Any]:
    """Nested settings under the dotted names that users type."""
    flat: dict[str, Any] = {}
    for key, value in tree.items():
        flat |= flatten(value, f"{prefix}{key}.") if isinstance(value, dict) else {prefix + key: value}
    return flat
