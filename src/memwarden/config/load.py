"""Loads `gateway.toml` into checked settings."""

from functools import partial
from pathlib import Path
from typing import Any

from memwarden.config.checks import check_settings
from memwarden.config.document import ConfigError, Invalid, convert, read_toml
from memwarden.config.presets import apply_presets
from memwarden.config.settings import Settings
from memwarden.config.values import Secret, StateUrl, path_from

DEFAULT_STATE = "sqlite:///memwarden.db"


def load_settings(file: Path) -> Settings:
    try:
        document = apply_presets(read_toml(file))
        if isinstance(state := document.setdefault("state", {}), dict):
            state.setdefault("url", DEFAULT_STATE)
        settings = convert(document, Settings, hook=partial(_read_value, file.parent))
        check_settings(settings)
    except Invalid as invalid:
        raise ConfigError(file, invalid.key, invalid.cause) from None
    return settings


def _read_value(folder: Path, kind: type, value: Any) -> Any:
    if kind is Secret:
        return Secret.read(value, folder)
    if kind is StateUrl:
        return StateUrl.read(value, folder)
    if not isinstance(value, str) or not value:
        raise ValueError("expected a string that is not empty")
    return path_from(folder, value) if kind is Path else kind(value)
