"""The form in which the parts of a model are saved."""

from collections.abc import Collection, Mapping
from typing import Any, ClassVar, Self


class NewerModel(Exception):
    """A later aia wrote something that this one cannot compute."""


def check_keys(what: str, state: Any, expected: Collection[str]) -> None:
    if not isinstance(state, Mapping):
        raise ValueError(f"{what} is missing")
    if missing := sorted(set(expected) - state.keys()):
        raise ValueError(f"{what} lacks {', '.join(missing)}")
    if unknown := sorted(state.keys() - set(expected)):
        raise ValueError(f"{what} has the unknown {', '.join(unknown)}")


class Saved:
    """A part of a model. Constructors store settings; `fit` adds attributes that end in ``_``.

    `saved` maps each key of the file to its attribute. A value may be plain, an array, a CSR array, a
    prepared `aia_core` object, or a list or dict of those; or a part, or a dict of parts, that the
    constructor makes. Settings that decide a score are saved too, so new defaults change no stored model.

    `recipe` stands for the code and constants that turn what is saved into results. Whoever changes those
    raises it, and gives `aia.io.upgrades` a way to keep the results of stored models.
    """

    saved: ClassVar[Mapping[str, str]] = {}
    recipe: ClassVar[int] = 1

    def state(self) -> dict[str, Any]:
        return {"recipe": self.recipe} | {
            key: _state(getattr(self, name)) for key, name in self.saved.items()
        }

    def restore(self, state: Mapping[str, Any]) -> Self:
        part = type(self).__name__
        recipe = state.get("recipe", self.recipe) if isinstance(state, Mapping) else self.recipe
        if recipe > self.recipe:
            raise NewerModel(f"recipe {recipe} of {part}")
        if recipe < self.recipe:
            raise ValueError(f"{part} has the unknown recipe {recipe}")
        check_keys(part, state, ["recipe", *self.saved])
        for key, name in self.saved.items():
            setattr(self, name, _restored(key, getattr(self, name, None), state[key]))
        return self


def _are_parts(value: Any) -> bool:
    return isinstance(value, dict) and isinstance(next(iter(value.values()), None), Saved)


def _state(value: Any) -> Any:
    if _are_parts(value):
        return {name: part.state() for name, part in value.items()}
    return value.state() if isinstance(value, Saved) else value


def _restored(key: str, blank: Any, state: Any) -> Any:
    if _are_parts(blank):
        check_keys(key, state, blank)
        return {name: part.restore(state[name]) for name, part in blank.items()}
    return blank.restore(state) if isinstance(blank, Saved) and state is not None else state
