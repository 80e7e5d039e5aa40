"""Turns templates into pages that need nothing from anywhere else."""

import base64
import hashlib
from functools import cache
from importlib.resources import files
from pathlib import Path
from typing import Any

from jinja2 import Environment, FileSystemLoader, StrictUndefined
from markupsafe import Markup, escape

from trader.files import write_atomically
from trader.report import wording
from trader.report.outcome import meaning_of

REPORT_NAME = "report.html"
TEMPLATES = Path(__file__).with_name("templates")
SCRIPTS = ("plots.js", "lines.js", "market.js", "trades.js", "page.js")


def render(template: str, **context: Any) -> str:
    """Part of a page. Everything in `context` is escaped."""
    return _environment().get_template(template).render(context)


def whole_page(title: str, content: str, status: str | None = None) -> str:
    """A page around rendered `content`. One with a rendered `status` keeps itself up to date from its server."""
    scripts, allowed = _scripts()
    policy = f"default-src 'none'; script-src {allowed}; style-src 'unsafe-inline'; img-src data:; base-uri 'none'"
    return render(
        "page.html",
        title=title,
        content=Markup(content),
        status=status and Markup(status),
        scripts=scripts,
        policy=policy + "; connect-src 'self'" * (status is not None),
    )


def write_page(folder: Path, title: str, content: str) -> Path:
    write_atomically(folder / REPORT_NAME, whole_page(title, content).encode())
    return folder / REPORT_NAME


@cache
def _scripts() -> tuple[list[Markup], str]:
    """The page's scripts, and their hashes, by which the browser will refuse to run any other."""
    plotly = (files("plotly") / "package_data" / "plotly.min.js").read_text("utf-8")
    ours = "\n".join((TEMPLATES / name).read_text("utf-8") for name in SCRIPTS)
    hashes = (base64.b64encode(hashlib.sha256(script.encode()).digest()).decode() for script in (plotly, ours))
    return [Markup(plotly), Markup(ours)], " ".join(f"'sha256-{each}'" for each in hashes)


@cache
def _environment() -> Environment:
    environment = Environment(
        loader=FileSystemLoader(TEMPLATES),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    for name in ("number", "signed", "percent", "counted", "day", "minute", "duration", "words", "tone"):
        environment.filters[name] = getattr(wording, name)
    environment.filters |= {"meaning": meaning_of, "prose": _prose}
    return environment


def _prose(text: str) -> Markup:
    """Text in which `commands` are set as code."""
    parts = text.split("`")
    return Markup().join(Markup("<code>%s</code>") % part if at % 2 else escape(part) for at, part in enumerate(parts))
