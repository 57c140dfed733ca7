"""A template, its data and its scripts as one file that asks the network for nothing."""

import base64
import re
from functools import cache
from hashlib import sha256
from importlib.resources import files
from typing import Any

from jinja2 import Environment, PackageLoader, StrictUndefined
from markupsafe import Markup

from foreplan import __version__
from foreplan.core.recording import strict_json
from foreplan.core.words import counted, printable

_LIBRARIES = {"d3": "d3.min.js", "plot": "plot.umd.min.js"}
_IMPORT = re.compile(r'^import [^;]* from "\./([\w.]+)";\n', re.MULTILINE)


def _visible(value: object) -> object:
    """Control characters are spelt out, as in the terminal."""
    return printable(value) if isinstance(value, str) and not isinstance(value, Markup) else value


_TEMPLATES = Environment(
    loader=PackageLoader(__package__),
    autoescape=True,
    undefined=StrictUndefined,
    finalize=_visible,
    trim_blocks=True,
    lstrip_blocks=True,
)
_TEMPLATES.globals |= {"counted": counted, "version": __version__}


def fragment(template: str, **values: Any) -> str:
    return _TEMPLATES.get_template(f"{template}.html").render(values)


def page(name: str, libraries: list[str], data: object, **values: Any) -> str:
    """The template and the script of that name. The script reads `data`."""
    scripts = [*map(_library, libraries), _bundle(f"{name}.js")]
    # The browser runs these scripts and no other, whatever a text might smuggle in.
    hashes = [base64.b64encode(sha256(one.encode()).digest()).decode() for one in scripts]
    return fragment(
        name,
        scripts=list(map(Markup, scripts)),
        allowed=" ".join(f"'sha256-{one}'" for one in hashes),
        style=Markup(_text("static", "page.css")),
        data=Markup(strict_json(data).replace("<", "\\u003c")),
        **values,
    )


def _text(folder: str, name: str) -> str:
    return (files(__package__) / folder / name).read_text("utf-8")


@cache
def _library(name: str) -> str:
    """With its licences, which ask to go with every copy."""
    return f"/*\n{_text('vendor', f'{name}.LICENSE')}*/\n{_text('vendor', _LIBRARIES[name])}"


@cache
def _bundle(entry: str) -> str:
    """A module after those that it imports, in one scope: a single file has nothing to import."""
    modules: dict[str, str] = {}

    def add(name: str) -> None:
        source = _text("static", name)
        for needed in _IMPORT.findall(source):
            add(needed)
        modules.setdefault(name, re.sub(r"(?m)^export ", "", _IMPORT.sub("", source)))

    add(entry)
    return "".join(['(() => {\n"use strict";\n', *modules.values(), "})();\n"])
