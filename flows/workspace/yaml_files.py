"""YAML as DVC reads it (version 1.2, in which `NO` is Norway), kept with its comments and its layout."""

import io
from pathlib import Path
from typing import Any

from ruamel.yaml import YAML
from ruamel.yaml.error import YAMLError
from ruamel.yaml.representer import RoundTripRepresenter

from mobility_core.errors import SettingsError

_LINE_WIDTH = 200


class _Representer(RoundTripRepresenter):
    """Writes None as `null`, where ruamel would leave the value out."""


_Representer.add_representer(type(None), lambda to, _: to.represent_scalar("tag:yaml.org,2002:null", "null"))


def read_yaml(path: Path) -> Any:
    return parse_yaml(path, path.name)


def parse_yaml(source: Path | str, what: str) -> Any:
    """`what` names the source in an error."""
    try:
        return _yaml().load(source)
    except YAMLError as error:
        raise SettingsError(f"{what} is not valid YAML: {error}") from None


def yaml_text(document: Any) -> str:
    text = io.StringIO()
    _yaml().dump(document, text)
    return text.getvalue()


def _yaml() -> YAML:
    yaml = YAML()
    yaml.Representer = _Representer
    yaml.preserve_quotes = True
    yaml.width = _LINE_WIDTH
    yaml.indent(mapping=2, sequence=4, offset=2)
    return yaml
