"""An experiment is one recipe at several scales."""

from dataclasses import dataclass, replace
from typing import Any

from vitbook.training.recipe import Recipe


class ByScale(dict[str, Any]):
    """A setting whose value differs from scale to scale."""


def _at(scale: str, settings: dict[str, Any]) -> dict[str, Any]:
    return {name: value[scale] if isinstance(value, ByScale) else value for name, value in settings.items()}


@dataclass(frozen=True)
class Experiment:
    summary: str
    recipes: dict[str, Recipe]  # by scale

    def changed(self, summary: str, model: dict[str, Any] | None = None, **changes: Any) -> "Experiment":
        """One change, made at every scale. `model` adds to the model's arguments."""
        recipes = {
            scale: replace(recipe, model=recipe.model | _at(scale, model or {}), **_at(scale, changes))
            for scale, recipe in self.recipes.items()
        }
        return Experiment(summary, recipes)

    def tuned(self, best: float) -> "Experiment":
        """Give the full scale the rate that won its recorded sweep."""
        return Experiment(self.summary, self.recipes | {"full": self.recipes["full"].at_rate(best)})
