"""Writes api.md from the docstrings: python docs/make_api.py"""

import inspect
import re
from pathlib import Path

import mcframe as mc
from mcframe import plots

PAGE = Path(__file__).with_name("api.md")
SECTIONS = {  # a name goes under the longest beginning of its module's name
    "mcframe.targets": "Targets and models",
    "mcframe.mcmc": "Sampling",
    "mcframe.mcmc.kernel": "Kernels",
    "mcframe.mcmc.proposal": "Proposals",
    "mcframe.sde": "Simulating",
    "mcframe.sde.integrator": "Integrators",
    "mcframe.sde.models": "Ready-made equations",
    "mcframe.sde.functionals": "Path functionals",
    "mcframe.sde.studies": "Studies of a scheme",
    "mcframe.inference": "Fitting and filtering",
    "mcframe.analysis": "Estimates",
    "mcframe": "Files, states and errors",
}
RESULTS = {
    *(
        "Trace",
        "Paths",
        "Estimate",
        "MultilevelEstimate",
        "Fit",
        "Filtered",
        "ImportanceSample",
        "OrderStudy",
    ),
    *("MeanSquare", "StabilityRegion", "Density", "Coefficients", "Step"),
}


def signature(function):
    """Without annotations, self and private parameters."""
    try:
        parameters = inspect.signature(function).parameters.values()
    except ValueError:
        return ""
    shown = [p.replace(annotation=p.empty) for p in parameters if p.name != "self"]
    text = str(inspect.Signature([p for p in shown if not p.name.startswith("_")]))
    return re.sub(r"<function (\w+) at \w+>", r"\1", text).replace("NOTHING", "...")


def markdown(value):
    """Google's "Args:" and "Attributes:" become lists, and a doctest a block."""
    text = inspect.cleandoc(value.__doc__ or "")
    text = re.sub(r"^(Args|Attributes):\n", "", text, flags=re.MULTILINE)
    text = re.sub(r"^    (\w+(?:, \w+)*): ", r"- `\1`: ", text, flags=re.MULTILINE)
    text = re.sub(r"^ {8}(?=\S)", "  ", text, flags=re.MULTILINE)
    return re.sub(r"((?:^>>> .*\n?)+)", r"```pycon\n\1```\n", text, flags=re.MULTILINE)


def members(cls):
    """Its own documented methods and properties, less those that a public base has too."""
    bases = [base for base in cls.__mro__[1:] if base.__name__ in mc.__all__]
    for name, member in vars(cls).items():
        function = getattr(member, "__func__", member)
        is_property = isinstance(member, property) or hasattr(member, "attrname")
        is_own = not name.startswith("_") and not any(hasattr(base, name) for base in bases)
        if is_own and (is_property or inspect.isfunction(function)) and function.__doc__:
            yield f"#### `{name}{'' if is_property else signature(function)}`"
            yield markdown(function)


def entry(name, value):
    is_made_by_users = not (inspect.isabstract(value) or name in RESULTS)
    yield f"### `{name}{signature(value) if is_made_by_users else ''}`"
    yield markdown(value)
    if inspect.isclass(value) and value is not mc.State:
        yield from members(value)


def functions_of(module):
    short = module.__name__.rpartition(".")[2]
    yield f"## `mcframe.{short}`"
    yield markdown(module)
    for name, function in inspect.getmembers(module, inspect.isfunction):
        if function.__module__.startswith(module.__name__) and not name.startswith("_"):
            yield from entry(f"{short}.{name}", function)


def text():
    sections = {start: [] for start in SECTIONS}
    for name in mc.__all__:
        if not inspect.ismodule(value := getattr(mc, name)):
            sections[max(filter(value.__module__.startswith, SECTIONS), key=len)].append(
                (name, value)
            )
    blocks = ["# API reference", "`make_api.py` writes this page from the docstrings."]
    for start, title in SECTIONS.items():
        blocks.append(f"## {title}")
        for name, value in sorted(sections[start], key=lambda e: not inspect.isabstract(e[1])):
            blocks += entry(name, value)
    blocks += [*functions_of(mc.logpdf), *functions_of(plots)]
    return "\n\n".join(filter(None, blocks)) + "\n"


if __name__ == "__main__":
    PAGE.write_text(text(), encoding="utf-8")
