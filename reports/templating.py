"""What a report's page and a suite's index share. It does not import Bokeh, which is slow to load."""

import re
from pathlib import Path
from typing import Any

from jinja2 import Environment, FileSystemLoader, StrictUndefined
from markupsafe import Markup, escape

from aicprof.profiler.base.language import current_language, translated
from aicprof.profiler.base.messages import Message, sentences

CHINESE_FONTS = '"PingFang SC", "Microsoft YaHei", "Noto Sans CJK SC", "Source Han Sans SC"'
_LANGUAGE_TAGS = {"en": "en", "zh": "zh-CN"}
_COMMAND_OR_OPTION = re.compile(
    r"`([^`]+)`|(?<![\w-])((?:--[a-z][\w-]*|-D \w+)(?:=\w+(?:[.,]\w+)*)?)", re.ASCII
)


def page_templates() -> Environment:
    """The templates of all pages, in the current language."""
    templates = Environment(
        loader=FileSystemLoader([Path(__file__).parent / part / "templates" for part in ("page", "suite")]),
        autoescape=True,
        finalize=_in_current_language,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    templates.policies["json.dumps_kwargs"] = {}  # Jinja would sort the keys, and Bokeh needs their order
    templates.filters |= {"translated": translated, "with_commands": with_commands}
    templates.globals |= {
        "_": Message,
        "sentences": sentences,
        "language": _LANGUAGE_TAGS[current_language()],
        "chinese_fonts": CHINESE_FONTS,
    }
    return templates


def _in_current_language(value: Any) -> Any:
    """Jinja passes each value that a template prints through this, and escapes it afterwards."""
    return translated(value) if isinstance(value, Message) else value


def with_commands(text: str) -> Markup:
    """The text with its commands and options set as code, so that no line ends with an option's dash."""
    escaped = str(escape(translated(text)))
    return Markup(_COMMAND_OR_OPTION.sub(lambda found: f"<kbd>{found[1] or found[2]}</kbd>", escaped))
