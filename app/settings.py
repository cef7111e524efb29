"""Settings, read from `LARKFACE_*` environment variables."""

import os
import re
from pathlib import Path
from typing import Annotated, Literal, Self

from platformdirs import user_data_path
from pydantic import (
    AfterValidator,
    BeforeValidator,
    Field,
    ModelWrapValidatorHandler,
    PositiveFloat,
    PositiveInt,
    SecretStr,
    ValidationError,
    model_validator,
)
from pydantic_settings import BaseSettings, NoDecode, SettingsConfigDict

from app.errors import ConfigurationError
from app.model_store.directory import SHIPPED_MODEL_DIR

# Each worker holds its own copy of the models, so more workers must be set explicitly.
MAX_DEFAULT_WORKERS = 4


def _split_keys(keys: object) -> object:
    return keys.replace(",", " ").split() if isinstance(keys, str) else keys


Keys = Annotated[tuple[SecretStr, ...], NoDecode, BeforeValidator(_split_keys)]


def _normalize_root_path(path: str) -> str:
    segments = [segment for segment in path.split("/") if segment]
    if not all(re.fullmatch(r"[\w~-][\w.~-]*", segment, re.ASCII) for segment in segments):
        raise ValueError("expected a URL path such as /faces")
    return "".join(f"/{segment}" for segment in segments)


class Settings(BaseSettings):
    """docs/settings.md describes each of these."""

    model_config = SettingsConfigDict(env_prefix="LARKFACE_", env_ignore_empty=True)

    # Independent of the working directory, so that every start opens the same gallery.
    data_dir: Path = Field(default_factory=lambda: user_data_path("larkface", appauthor=False))
    model_dir: Path = SHIPPED_MODEL_DIR
    database_url: SecretStr | None = None
    template_key: SecretStr | None = None
    audit_retention_days: float = Field(default=90, ge=0, le=36_500)

    api_keys: Keys = ()
    verify_keys: Keys = ()
    api_key_file: Path | None = None

    host: str = "127.0.0.1"
    port: int = Field(default=8000, ge=0, le=65535)
    root_path: Annotated[str, AfterValidator(_normalize_root_path)] = ""
    workers: PositiveInt = min(os.process_cpu_count() or 1, MAX_DEFAULT_WORKERS)
    threads: PositiveInt = 2
    queue_requests: PositiveInt = 64
    queue_megabytes: PositiveInt = 125
    request_megabytes: PositiveInt = 100
    upload_seconds: PositiveFloat = 120
    log_level: Annotated[
        Literal["debug", "info", "warning", "error"], BeforeValidator(str.lower)
    ] = "info"

    @model_validator(mode="wrap")
    @classmethod
    def _report_variable_name(
        cls, values: object, validate: ModelWrapValidatorHandler[Self]
    ) -> Self:
        try:
            return validate(values)
        except ValidationError as errors:
            error = errors.errors()[0]
            variable = f"LARKFACE_{error['loc'][0]}".upper()
            raise ConfigurationError(f"{variable}: {error['msg']}.") from None

    @property
    def database(self) -> str:
        """The URL of the gallery's database."""
        if self.database_url is not None:
            return self.database_url.get_secret_value()
        return f"sqlite:///{self.data_dir.expanduser().absolute() / 'gallery.sqlite'}"
