"""HTML from Jinja2 templates, which escape every value.

A template lies beside the module that renders it, and is named by its path in the package. A page extends
`report/frame.html`, and imports what pages share from `report/macros.html`.
"""

from base64 import b64encode
from functools import cache
from pathlib import Path
from typing import TYPE_CHECKING, Any

from shoulderkit import __version__
from shoulderkit.report.rows import upper_first

if TYPE_CHECKING:
    from jinja2 import Environment

GENERATOR = '<meta name="generator" content="shoulderkit">'


def render(template: str, /, **values: Any) -> str:
    return _environment().get_template(template).render(values)


def css_colour(colour: tuple[int, int, int]) -> str:
    return f"#{bytes(colour).hex()}"


@cache
def _environment() -> "Environment":
    from jinja2 import Environment, FileSystemLoader, StrictUndefined  # Slicer's own process lacks it

    environment = Environment(
        loader=FileSystemLoader(Path(__file__).parents[1]),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        keep_trailing_newline=True,
    )
    environment.globals |= {"version": __version__, "generator": GENERATOR}
    environment.filters |= {
        "base64": lambda content: b64encode(content).decode(),
        "css_colour": css_colour,
        "upper_first": upper_first,
    }
    return environment
