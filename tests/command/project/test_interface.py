"""What scripts rely on is still there: each name that tests/data/interface.txt lists under a command."""

import json
import re

import pytest
from harness import BUILD, ROOT, run
from machine import need

SECTIONS = re.findall(r"^\$ (.*)\n((?:  .*\n)+)", (ROOT / "tests/data/interface.txt").read_text(), re.M)
CHOICES = re.compile(r"[a-z]+([|,][a-z]+)*")


def help_names(text):
    """`-e/--event=` for an option with a letter and a value, `--source=sim` for a choice, `keys.mem` for a word."""
    for letter, option, value in re.findall(r"^  (?:(-\w), |    )(--[\w-]+)(?: (\S+))?", text, re.M):
        spelling = option + ("=" if value else "")
        yield from [spelling, f"{letter}/{spelling}"] if letter else [spelling]
        if CHOICES.fullmatch(value):
            yield from (spelling + choice for choice in re.split("[|,]", value))
    for heading, body in re.findall(r"^(Views|Keys|Fields|Formats).*:\n((?:  .*\n)+)", text, re.M):
        yield from (f"{heading.lower()}.{word}" for word in re.findall(r"^  (\w+)", body, re.M))


def json_names(text):
    """The members of the first object, and as `rows.sym` those of each object or table in it."""
    for name, value in json.JSONDecoder().raw_decode(text)[0].items():
        inner = value[0] if value and isinstance(value, list) else value
        yield name
        if isinstance(inner, dict):
            yield from (f"{name}.{member}" for member in inner)


def names_of(command, empty_folder):
    program, *argv = command.split()
    without_binaries = [f"--symfs={empty_folder}", f"--buildid-dir={empty_folder}"] if program == "memrep" else []
    text = run(BUILD / program, *argv, *without_binaries, cwd=ROOT / "tests/data/v1").stdout
    if "--help" in argv:
        return list(help_names(text))
    return list(json_names(text)) if text.startswith("{") else text.partition("\n")[0].split(",")


@pytest.mark.parametrize("command, listed", [pytest.param(title, body.split(), id=title) for title, body in SECTIONS])
def test_no_released_name_is_gone(tmp_path, command, listed):
    if " -M " in command:
        need("jansson")
    found = names_of(command, tmp_path)
    assert [name for name in listed if name not in found] == []
    if "=csv" in command:
        assert found[:len(listed)] == listed, "scripts count columns too, so new ones go last"


def test_every_line_of_the_list_is_read():
    lines = (ROOT / "tests/data/interface.txt").read_text().splitlines()
    assert sum(1 + body.count("\n") for _, body in SECTIONS) == sum(line[:1] not in ("", "#") for line in lines) > 0
