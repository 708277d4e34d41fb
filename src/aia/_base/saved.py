"""The form in which the parts of a model are saved.

There are two sorts of part. A `Saved` is made from the user's options and then fitted once, as methods and
learned extractors are. A `Stage` is complete when it is made, and its saved form names its kind.

A saved value may be plain, an array, a CSR array, a prepared `aia_core` object, or a list or dict of those.
"""

from collections.abc import Collection, Mapping
from dataclasses import dataclass, fields
from functools import cached_property
from typing import Any, ClassVar, Self, TypeAliasType, Union, get_args, get_origin, get_type_hints


class NewerModel(Exception):
    """A later aia wrote something that this one cannot compute."""


def check_keys(what: str, state: Any, expected: Collection[str]) -> None:
    if not isinstance(state, Mapping):
        raise ValueError(f"{what} is missing")
    if missing := sorted(set(expected) - state.keys()):
        raise ValueError(f"{what} lacks {', '.join(missing)}")
    if unknown := sorted(state.keys() - set(expected)):
        raise ValueError(f"{what} has the unknown {', '.join(unknown)}")


class Part:
    """A part of a model.

    `recipe` stands for the code and constants that turn what is saved into results. Whoever changes those
    raises it, and gives `aia.io.upgrades` a way to keep the results of stored models.
    """

    recipe: ClassVar[int] = 1

    def state(self) -> dict[str, Any]:
        raise NotImplementedError

    @classmethod
    def check_state(cls, state: Any, keys: Collection[str]) -> None:
        recipe = state.get("recipe", cls.recipe) if isinstance(state, Mapping) else cls.recipe
        if recipe > cls.recipe:
            raise NewerModel(f"recipe {recipe} of {cls.__name__}")
        if recipe < cls.recipe:
            raise ValueError(f"{cls.__name__} has the unknown recipe {recipe}")
        check_keys(cls.__name__, state, ["recipe", *keys])

    def __getstate__(self) -> dict[str, Any]:
        """Cached properties hold compiled objects and sessions, which a copy makes again."""
        return {
            name: value
            for name, value in vars(self).items()
            if not isinstance(getattr(type(self), name, None), cached_property)
        }


class Saved(Part):
    """A part whose constructor stores settings, and whose `fit` adds attributes that end in ``_``.

    `saved` maps each key of the file to its attribute. Its value may also be a part, or a dict of parts, that
    the constructor makes. Settings that decide a score are saved too, so new defaults change no stored model.
    """

    saved: ClassVar[Mapping[str, str]] = {}

    def state(self) -> dict[str, Any]:
        values = {key: _state_of(getattr(self, name)) for key, name in self.saved.items()}
        return {"recipe": self.recipe, **values}

    def restore(self, state: Mapping[str, Any]) -> Self:
        """Take the place of `fit`, on a part that was made from the same options as the saved one."""
        self.check_state(state, self.saved)
        for key, name in self.saved.items():
            unfitted = getattr(self, name, None)
            setattr(self, name, _restored(key, unfitted, state[key]))
        return self


@dataclass(frozen=True, eq=False)
class Stage(Part):
    """A part that never changes. Its fields are saved, and their types say which kinds may be there."""

    kind: ClassVar[str]

    def state(self) -> dict[str, Any]:
        values = {field.name: _state_of(getattr(self, field.name)) for field in fields(self)}
        return {"kind": self.kind, "recipe": self.recipe, **values}


def restore_stage(kinds: Any, state: Any, **unfitted: Saved) -> Any:
    """Make the stage that `state` describes. `kinds` is its class, or a union of those that it may have.

    A field that holds a `Saved` is restored into the one of its name in `unfitted`.
    """
    by_kind = {stage.kind: stage for stage in _alternatives(kinds)}
    if state["kind"] not in by_kind:
        raise NewerModel(f"a part of the kind {state['kind']}")
    stage = by_kind[state["kind"]]
    names = [field.name for field in fields(stage)]
    stage.check_state(state, ["kind", *names])
    hints = get_type_hints(stage)
    return stage(**{name: _restored_field(name, hints[name], state[name], unfitted) for name in names})


def _restored_field(name: str, hint: Any, state: Any, unfitted: dict[str, Saved]) -> Any:
    if _is_of(Saved, hint):
        return unfitted[name].restore(state)
    if get_origin(hint) is tuple and _is_of(Stage, get_args(hint)[0]):
        return tuple(restore_stage(get_args(hint)[0], each, **unfitted) for each in state)
    if _is_of(Stage, hint):
        return restore_stage(hint, state, **unfitted)
    return state


def _alternatives(hint: Any) -> tuple[Any, ...]:
    """Return the members of a union, or else the one type."""
    if isinstance(hint, TypeAliasType):
        return _alternatives(hint.__value__)
    if get_origin(hint) is Union:
        return tuple(each for member in get_args(hint) for each in _alternatives(member))
    return (hint,)


def _is_of(base: type, hint: Any) -> bool:
    """Whether the hint is a subclass of `base`, or a union of such."""
    return all(isinstance(each, type) and issubclass(each, base) for each in _alternatives(hint))


def _are_parts(value: Any) -> bool:
    return isinstance(value, dict) and isinstance(next(iter(value.values()), None), Part)


def _state_of(value: Any) -> Any:
    if isinstance(value, Part):
        return value.state()
    if isinstance(value, tuple):
        return [_state_of(each) for each in value]
    if _are_parts(value):
        return {name: part.state() for name, part in value.items()}
    return value


def _restored(key: str, unfitted: Any, state: Any) -> Any:
    if _are_parts(unfitted):
        check_keys(key, state, unfitted)
        return {name: part.restore(state[name]) for name, part in unfitted.items()}
    if isinstance(unfitted, Saved) and state is not None:
        return unfitted.restore(state)
    return state
