"""What a subclass of a policy inherits: its parents' checks, but not claims about their rule."""

import copy
import dataclasses
import functools
import inspect
import types
from typing import Any

from jaxbandit.model.param import declaration

_RULE = "choose", "update"
_CLAIMS = "shift_invariant", "alternates", "recovery_time"


def make_dataclass(cls: Any, base: Any, kw_only: bool) -> None:
    """Turn `cls`, a subclass of `base`, into a frozen dataclass."""
    _keep_declarations(cls)
    _keep_checks(cls, base)
    dataclasses.dataclass(frozen=True, eq=False, repr=False, kw_only=kw_only)(cls)
    for name in _CLAIMS:
        claimant = next(each for each in cls.__mro__ if name in vars(each))
        if _has_another_rule(cls, claimant, base):
            setattr(cls, name, getattr(base, name))
    for name, field in cls.__dataclass_fields__.items():
        claimant = next(each for each in cls.__mro__ if name in inspect.get_annotations(each))
        if _has_another_rule(cls, claimant, base):
            cls.__dataclass_fields__[name] = _not_smooth(field)


def _keep_declarations(cls: Any) -> None:
    """A new default for an inherited field would otherwise be ignored, or lose its range."""
    for name, field in getattr(cls, "__dataclass_fields__", {}).items():
        if name in vars(cls) and field in dataclasses.fields(cls):
            default = vars(cls)[name]
            if not isinstance(default, dataclasses.Field | property):
                if any(method in vars(cls) for method in _RULE):
                    field = _not_smooth(field)
                options = {"metadata": field.metadata, "kw_only": field.kw_only}
                setattr(cls, name, dataclasses.field(default=default, **options))
                cls.__annotations__ = {name: field.type} | inspect.get_annotations(cls)


def _keep_checks(cls: Any, base: Any) -> None:
    own = cls.__post_init__
    if own is not base.__post_init__:

        @functools.wraps(own)
        def then_checked(self: Any, *arguments: Any) -> None:
            own(self, *arguments)
            base.__post_init__(self)

        cls.__post_init__ = then_checked


def _has_another_rule(cls: Any, claimant: Any, base: Any) -> bool:
    """A class with no rule of its own, such as a mixin, makes its claims for its subclasses."""
    if getattr(claimant, "choose", base.choose) is base.choose:
        return False
    return any(
        getattr(cls, name) is not getattr(claimant, name, getattr(base, name)) for name in _RULE
    )


def _not_smooth(field: dataclasses.Field[Any]) -> dataclasses.Field[Any]:
    if declared := declaration(field):
        field = copy.copy(field)
        field.metadata = types.MappingProxyType({"param": declared._replace(smooth=False)})
    return field
