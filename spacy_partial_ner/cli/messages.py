"""Messages name a setting as Python does, in backticks. The command line shows its option."""

import logging
import re
from collections.abc import Collection

# `text_field`, `format="text"` or `absorb=True`.
_SETTING = re.compile(r'`(\w+)(?:="?([^`"]*)"?)?`')
_OTHER_NAMES = {"weights": "weight", "teachers": "teacher", "source": "from"}


def with_options(message: str, options: Collection[str]) -> str:
    def as_option(setting: re.Match) -> str:
        name, value = setting.groups()
        option = "--" + _OTHER_NAMES.get(name, name).replace("_", "-")
        if option not in options:
            return setting[0]
        return option if value in (None, "True") else f"{option} {value}"

    return _SETTING.sub(as_option, message)


class OptionFormatter(logging.Formatter):
    def __init__(self, options: Collection[str]):
        super().__init__()
        self.options = options

    def format(self, record: logging.LogRecord) -> str:
        return with_options(super().format(record), self.options)
