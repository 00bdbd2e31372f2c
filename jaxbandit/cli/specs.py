"""Policies as typed: `UCB`, `NoMR(eta=within_gap(0.5))`, `mine.py:Mine(c=2)`, or a file."""

import ast
import re
from pathlib import Path
from typing import Any

from jaxbandit import known, storage
from jaxbandit.cli.user_files import names_in
from jaxbandit.model.policy import Policy


def read_policy(spec: str) -> tuple[Policy, dict[str, Any]]:
    """The policy, and the options that it was saved with."""
    classes, rest = storage.built_in_policies(), spec.strip()
    if in_file := re.fullmatch(r"(.+?\.py):(.+)", rest):
        classes, rest = _classes_in(Path(in_file[1])), in_file[2]
    by_name = {name.lower(): cls for name, cls in classes.items()}
    call = re.fullmatch(r"(\w+)\s*(\(.*\))?", rest, re.DOTALL)
    if call and call[1].lower() in by_name:
        cls = classes.get(call[1]) or by_name[call[1].lower()]
        return _construct(cls, call[2] or "()", storage.built_in_policies() | classes), {}
    if Path(rest).is_file() and not rest.endswith(".py"):
        return storage.load_policy(rest, classes.values()), storage.saved_setting(rest)
    raise ValueError(
        f"--policy {spec} is neither a saved policy nor FILE.py:CLASS, "
        f"nor one of {', '.join(sorted(classes))}"
    )


def _classes_in(path: Path) -> dict[str, type[Policy]]:
    return {
        name: value
        for name, value in names_in(path).items()
        if isinstance(value, type) and issubclass(value, Policy) and value is not Policy
    }


def _construct(cls: type[Policy], arguments: str, classes: dict[str, type[Policy]]) -> Policy:
    try:
        call = ast.parse(f"f{arguments}", mode="eval").body
        if not isinstance(call, ast.Call):
            raise SyntaxError("it is not a list of arguments")
        return _called(cls, call, classes)
    except (SyntaxError, TypeError) as error:
        reason = str(error).replace(".__init__()", "")
        raise ValueError(
            f"--policy {cls.__name__}{arguments}: {reason}; write '{cls.__name__}(name=value, ...)'"
        ) from None


def _called(function: Any, call: ast.Call, classes: dict[str, type[Policy]]) -> Any:
    keywords = {str(keyword.arg): _value(keyword.value, classes) for keyword in call.keywords}
    return function(*(_value(node, classes) for node in call.args), **keywords)


def _value(node: ast.expr, classes: dict[str, type[Policy]]) -> Any:
    match node:
        case ast.Call(func=ast.Name(id=name)) if name in classes:
            return _called(classes[name], node, classes)
        case ast.List(elts=elements):
            return [_value(element, classes) for element in elements]
        case ast.Name(id="best_mean" | "gap" as name):
            return getattr(known, name)
        case ast.Call(func=ast.Name(id="within_gap")):
            return _called(known.within_gap, node, classes)
    try:
        return ast.literal_eval(node)
    except ValueError:
        raise SyntaxError(
            f"{ast.unparse(node)} is not a number, a list, a policy, best_mean, gap or "
            "within_gap(fraction)"
        ) from None
