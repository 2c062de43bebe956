"""Chapter 10's measurements."""

from dataclasses import replace
from typing import Any

from vitbook.data.named import load_landmarks
from vitbook.experiments import find_recipe, load_data, run_recipe
from vitbook.experiments.build import build_classifier
from vitbook.interpret.parts import hit_rates
from vitbook.runtime import Runtime


def parts(runtime: Runtime, weights: str, scale: str, fine_tuned: bool, every: int) -> dict[str, Any]:
    """Where the experiment `birds-transfg` looks in one test photo out of `every`."""
    recipe = replace(find_recipe("birds-transfg", scale), pretrained=weights)
    data, all_landmarks = load_data(recipe), load_landmarks(recipe.data)
    classifier = (
        run_recipe(recipe, runtime=runtime).classifier if fine_tuned else build_classifier(recipe, data)
    )
    images, _ = data.test[::every]
    landmarks = replace(all_landmarks, boxes=all_landmarks.boxes[::every], parts=all_landmarks.parts[::every])
    rates = hit_rates(classifier.model.to(runtime.device), images, landmarks, classifier.preprocess)
    return {"data": f"{len(images):,} test photos of {data.name}", "rates": rates}
