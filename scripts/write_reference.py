"""Write docs/python.md from the docstrings and annotations of the public names."""

import dataclasses
import enum
import inspect
import re
import textwrap
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import uqseg

PAGE = Path(__file__).resolve().parents[1] / "docs" / "python.md"
INTRODUCTION = """\
# Python reference

Every name of `uqseg`. [Command line, Python and cohorts](command-line.md) shows them at work together. The examples
take `uqseg` and `np` as imported, and `result` to be a PET/CT's result, saved in the folder `result`.

This page is made from the docstrings, by `scripts/write_reference.py`.
"""
TOPICS = {
    "segment": "One scan",
    "Result": "What a result holds",
    "open_review": "Reviewing",
    "batch": "Cohorts",
    "commission": "Commissioning and evaluating",
    "ActiveSession": "Correcting by slices",
    "read_volume": "Images",
    "UQSegError": "Errors",
}
"""By the first name of each."""


def page() -> str:
    parts, contents = [], []
    for name in uqseg._HOMES:
        if name in TOPICS:
            parts.append(f"## {TOPICS[name]}")
            contents.append(f"\n- **{TOPICS[name]}:**")
        thing = getattr(uqseg, name)
        heading = f"class {name}" if inspect.isclass(thing) else name
        contents.append(f" [`{name}`](#{heading.lower().replace(' ', '-')})")
        parts += [f"### {heading}", *_entry(name, thing)]
    return INTRODUCTION + "".join(contents) + "\n\n" + "\n\n".join(filter(None, parts)) + "\n"


def _entry(name: str, thing: Any) -> Iterator[str]:
    text, _, example = inspect.cleandoc(thing.__doc__).partition("\n\nExample:\n")
    if inspect.isfunction(thing) or "\nArgs:" in text:
        yield f"`{_signature(name, thing)}`"
    fields = dataclasses.fields(thing) if dataclasses.is_dataclass(thing) else ()
    yield from _paragraphs(text, {field.name: field.type for field in fields})
    if inspect.isclass(thing) and issubclass(thing, enum.Enum):
        yield "Values: " + ", ".join(f'`{each.name}` ("{each.value}")' for each in thing) + "."
    elif inspect.isclass(thing) and (members := list(_members(thing))):
        yield "**Methods and properties**\n\n" + "\n".join(members)
    yield f"```pycon\n{textwrap.dedent(example)}\n```"


def _members(kind: type) -> Iterator[str]:
    """Those that have a docstring."""
    for name in vars(kind):
        member = getattr(kind, name, None)
        getter = getattr(member, "fget", None) or getattr(member, "func", None)
        if name.startswith("_") or not (getter or hasattr(member, "__code__")) or not member.__doc__:
            continue
        title = f"{name}: {getter.__annotations__['return']}" if getter else _signature(name, member)
        text = re.sub(r"(?m)^(Args|Raises|Returns):", r"*\1:*", inspect.cleandoc(member.__doc__))
        yield f"- `{title}`. {' '.join(text.split())}"


def _signature(name: str, function: Any) -> str:
    signature = inspect.signature(function)
    shown = [each for each in signature.parameters.values() if each.name != "self"]
    text = re.sub(r"<function (\w+) at \w+>", r"\1", str(signature.replace(parameters=shown)))
    text = re.sub(r"(: | -> )'([^']*)'", r"\1\2", text).replace("str | os.PathLike[str]", "str | Path")
    return name + text.removesuffix(" -> None")


def _paragraphs(text: str, types: dict[str, Any]) -> Iterator[str]:
    for paragraph in text.split("\n\n"):
        heading, _, body = paragraph.partition(":\n    ")
        if heading == "Returns":
            yield f"**Returns:** {' '.join(body.split())}"
        elif heading in ("Args", "Attributes", "Raises"):
            yield f"**{heading.replace('Args', 'Arguments')}**"
            items = (" ".join(item.split()).partition(": ") for item in re.split(r"\n {4}(?! )", body))
            shown = types if heading == "Attributes" else {}
            yield "\n".join(f"- `{key}{f': {shown[key]}' if key in shown else ''}`. {said}" for key, _, said in items)
        else:
            yield paragraph


if __name__ == "__main__":
    PAGE.write_text(page(), "utf-8")
