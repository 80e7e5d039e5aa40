"""Reads the shipped units, so that tests run what they say."""

import re
import shlex
from collections import defaultdict
from importlib.resources import files


def read_unit(name):
    """Each key's values, in order."""
    unit = defaultdict(list)
    for key, value in re.findall(r"(?m)^(\w+)=(.*)$", files("trader.systemd").joinpath(name).read_text()):
        unit[key].append(value)
    return unit


def environment_of(name):
    return dict(word.split("=", 1) for line in read_unit(name)["Environment"] for word in shlex.split(line))


def command_of(name, key="ExecStart", **variables):
    """The arguments as systemd.service(5) expands them: ${NAME} is part of one, and a lone $NAME is split."""
    variables, arguments = environment_of(name) | variables, []
    for word in shlex.split(read_unit(name)[key][0].lstrip("-+").replace("%N", name.removesuffix(".service"))):
        if re.fullmatch(r"\$\w+", word):
            arguments += shlex.split(variables.get(word[1:], ""))
        else:
            arguments.append(re.sub(r"\$\$|\$\{(\w+)}", lambda found: variables[found[1]] if found[1] else "$", word))
    return arguments
