"""From a YAML file to a `ConfigFile` that is known to be valid."""

from pathlib import Path

from pydantic import ValidationError

from aloof.cli.yaml_file import YamlFile
from aloof.config_file import ConfigFile
from aloof.engine.config import Config

_MANUAL = "docs/config-file.md"
_REMEDIES = {
    "string_type": "Put quotes around a selector or a name, and give a duration its unit, as in 30s.",
    "bool_type": "Write true or false.",
    "list_type": "Write it like [a, b], even if it has one item.",
    "int_type": "Write only digits, with no quotes or variable.",
}


def read_config_file(file: Path) -> ConfigFile:
    document = YamlFile(file)
    within: tuple[str, ...] = ()
    try:
        config = ConfigFile.model_validate({} if document.content is None else document.content)
        for name, settings in config.streams.items():
            within = ("streams", name)
            Config.model_validate(settings)
    except ValidationError as failure:
        # A misspelt key is also a missing one, and the spelling is what needs fixing.
        error = min(failure.errors(), key=lambda error: error["type"] != "extra_forbidden")
        path, kind = (*within, *error["loc"]), error["type"]
        if kind == "extra_forbidden":
            remedy = f"Remove it, or check its spelling in {_MANUAL}."
            document.refuse(path, "There is no such setting.", remedy, strange_key=True)
        if kind == "missing":
            document.refuse(path, f"The key {path[-1]} is missing.", "Add it.")
        cause = error["msg"].removeprefix("Value error, ")
        if kind == "union_tag_invalid":  # Its own message quotes the value.
            cause = "{discriminator} should be one of {expected_tags}".format_map(error["ctx"])
        elif kind.startswith(("model_", "dict_")):
            cause = "Input should be keys with values"
        remedy = _REMEDIES.get(kind, f"Correct it: {_MANUAL} has examples.")
        document.refuse(path, f"{cause[:1].upper()}{cause[1:].rstrip('.')}.", remedy)
    return config
