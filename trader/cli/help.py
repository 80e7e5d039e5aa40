"""Help as plain text in titled sections. Typer's boxed help loads a Markdown parser, which doubles its time."""

from collections import defaultdict
from typing import Any

import typer
from typer.core import TyperCommand, TyperGroup


class Command(TyperCommand):
    def format_options(self, ctx: Any, formatter: Any) -> None:
        _write_sections(self, ctx, formatter)


class Group(TyperGroup):
    def format_options(self, ctx: Any, formatter: Any) -> None:
        _write_sections(self, ctx, formatter)


def use_sections(app: typer.Typer) -> None:
    """For the app and all that it holds."""
    app.info.cls = Group
    for command in app.registered_commands:
        command.cls = Command
    for group in app.registered_groups:
        if group.typer_instance:
            use_sections(group.typer_instance)


def _write_sections(command: Any, ctx: Any, formatter: Any) -> None:
    sections = defaultdict(list)
    for name, each in getattr(command, "commands", {}).items():
        sections[each.rich_help_panel or "Commands"].append((name, each.help))
    for parameter in command.get_params(ctx):
        if row := parameter.get_help_record(ctx):
            sections[parameter.rich_help_panel or f"{parameter.param_type_name.title()}s"].append(row)
    for title, rows in sections.items():
        with formatter.section(typer.style(title, bold=True)):
            formatter.write_dl(rows)
