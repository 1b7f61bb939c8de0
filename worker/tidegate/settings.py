"""Every setting. Flags win over `TIDEGATE_*` variables, and those over a TOML file."""

from pathlib import Path
from typing import Annotated, Any, Literal, Self

from pydantic import (
    BeforeValidator,
    Field,
    FilePath,
    PositiveFloat,
    PositiveInt,
    SecretStr,
    ValidationError,
    model_validator,
)
from pydantic_settings import BaseSettings, EnvSettingsSource, SettingsConfigDict, SettingsError

from tidegate.errors import TidegateError
from tidegate.mapping import RecordMapping
from tidegate.toml_file import Strict, describe, read_toml

Name = Annotated[str, Field(pattern=r"^[\w.-]+$", max_length=200)]
KafkaValue = Annotated[
    SecretStr, BeforeValidator(lambda v: str(v).lower() if isinstance(v, int | float) else v)
]


class Topics(Strict):
    comments: Name = "comments"
    verdicts: Name = "verdicts"
    flags: Name = "flags"
    decisions: Name = "decisions"
    dead_letters: Name = "dead-letters"

    @model_validator(mode="after")
    def _distinct(self) -> Self:
        if len(set(self.model_dump().values())) < len(type(self).model_fields):
            raise ValueError("each topic needs a name of its own")
        return self


class StreamOptions(Strict):
    batch_size: int = Field(default=1024, ge=1, le=100_000)
    batch_wait_ms: int = Field(default=10, ge=1, le=1000)
    batches_in_flight: PositiveInt = 3
    drain_seconds: PositiveFloat = 20
    """How long a stop or a rebalance waits for comments already read."""
    misfits_at_start: PositiveInt = 50
    """Stop if this many records lack the text or id field before any fits."""
    bad_in_a_row: PositiveInt = 10_000
    """Stop after this many unusable records with no good one between them."""


class TritonOptions(Strict):
    timeout_seconds: PositiveFloat = 30
    in_flight: PositiveInt = 4
    tls: bool = False
    ca_file: FilePath | None = None
    certificate_file: FilePath | None = None
    key_file: FilePath | None = None
    token: SecretStr | None = None


class ReviewOptions(Strict):
    queue: Name = "review"
    cap: PositiveInt = 100_000
    expire_hours: PositiveFloat = 72
    lease_seconds: PositiveFloat = 300
    keep_decided_days: float = Field(default=30, ge=0)
    """How long a decided comment's text stays available to `review export`."""
    remember_days: PositiveFloat = 90
    """How long a replay cannot reopen a decided review. Keep it above Kafka's retention."""
    audit_share: float = Field(default=0.001, ge=0, le=1)
    """The share of `allow` verdicts that reviewers see, to measure what the model misses."""


class Settings(BaseSettings):
    model_config = SettingsConfigDict(
        env_prefix="TIDEGATE_", env_nested_delimiter="__", env_ignore_empty=True, extra="forbid"
    )

    model: str = "en"
    policy: Path | None = None
    device: str = Field(default="auto", pattern=r"^(auto|cpu|cuda(:\d+)?)$")
    triton: str | None = None
    triton_options: TritonOptions = TritonOptions()
    brokers: str | None = None
    group: Name = "tidegate"
    shadow: bool = False
    topics: Topics = Topics()
    kafka: dict[str, KafkaValue] = {}
    """librdkafka's own settings."""
    mapping: RecordMapping = RecordMapping()
    stream: StreamOptions = StreamOptions()
    redis: SecretStr | None = None
    review: ReviewOptions = ReviewOptions()
    reviewers: dict[Name, Annotated[SecretStr, Field(min_length=16)]] = {}
    """Each reviewer's token, by name."""
    metrics: str | None = None
    """`HOST:PORT` for Prometheus and the health endpoints."""
    log_level: Literal["debug", "info", "warning", "error"] = "info"

    @classmethod
    def load(cls, config: Path | None = None, **flags: Any) -> Self:
        """Merge the three sources. A flag that is None was not given."""
        try:
            layers = [read_toml(config) if config else {}, EnvSettingsSource(cls)(), flags]
            merged: dict[str, Any] = {}
            for layer in layers:
                if isinstance(layer.get("kafka"), dict):
                    layer["kafka"] = _dotted(layer["kafka"])
                merged = _merge(merged, layer)
            if isinstance(mapping := merged.get("mapping"), dict):
                for key in mapping.keys() & {"only", "delete_when"}:
                    mapping[key] = _flattened(mapping[key])
            return cls(**merged)
        except ValidationError as error:
            raise TidegateError(f"wrong setting {describe(error)}") from None
        except SettingsError as error:
            raise TidegateError(f"a TIDEGATE_ variable is not valid JSON: {error}") from None

    @classmethod
    def settings_customise_sources(cls, settings_cls: Any, init_settings: Any, **_: Any) -> Any:  # type: ignore[override]
        return (init_settings,)


def _merge(below: dict[str, Any], above: dict[str, Any]) -> dict[str, Any]:
    merged = dict(below)
    for key, value in above.items():
        if isinstance(value, dict):
            under = merged.get(key)
            merged[key] = _merge(under if isinstance(under, dict) else {}, value)
        elif value is not None:
            merged[key] = value
    return merged


def _flattened(table: Any) -> Any:
    """TOML reads an unquoted `a.b = 1` as a table inside a table."""
    if not isinstance(table, dict):
        return table
    flat: dict[str, Any] = {}
    for key, value in table.items():
        inner = _flattened(value) if isinstance(value, dict) else {"": value}
        flat |= {f"{key}.{rest}".rstrip("."): item for rest, item in inner.items()}
    return flat


def _dotted(table: dict[str, Any]) -> dict[str, Any]:
    """A variable's name cannot hold a dot, so `SASL_PASSWORD` stands for `sasl.password`."""
    return {key if "." in key else key.replace("_", "."): v for key, v in _flattened(table).items()}
