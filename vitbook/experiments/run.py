"""From a recipe to a trained classifier."""

from dataclasses import dataclass
from pathlib import Path

import torch

from vitbook.data.dataset import Dataset
from vitbook.data.named import load_dataset
from vitbook.data.preprocessing import Preprocessing
from vitbook.layers.positions import wave_positions
from vitbook.models.vit import ViT
from vitbook.runtime import Runtime
from vitbook.tasks.classify import Classification
from vitbook.training.checkpoint import CHECKPOINT_FILE
from vitbook.training.history import History
from vitbook.training.loop import train
from vitbook.training.recipe import Recipe
from vitbook.weights.classifier import MODEL_FILE, Classifier, Description


@dataclass(frozen=True)
class Run:
    data: Dataset
    classifier: Classifier
    history: History


def load_data(recipe: Recipe, tuning: bool = False) -> Dataset:
    """With `tuning`, a validation split stands in for the test set."""
    data = load_dataset(recipe.data)
    data = data.for_tuning() if tuning else data
    return data.limited_to(recipe.train_images) if recipe.train_images else data


def build_task(recipe: Recipe) -> Classification:
    return Classification(recipe.augmentation, recipe.label_smoothing, recipe.mixup)


def describe(recipe: Recipe, data: Dataset) -> Description:
    channels, height, width = data.train.images.shape[1:]
    from_data = {"image_size": (height, width), "channels": channels, "num_classes": len(data.class_names)}
    task = build_task(recipe)
    preprocessing = Preprocessing((height, width), channels, task.mean, task.std)
    return Description(from_data | recipe.model, preprocessing, data.class_names)


def build_model(recipe: Recipe, data: Dataset, seed: int = 0) -> ViT:
    """A fresh model that fits the data."""
    torch.manual_seed(seed)
    model = ViT(**describe(recipe, data).arguments)
    if recipe.wave_positions:
        rows, columns = model.patch_embed.grid
        waves = wave_positions(rows, columns, model.pos_embed.shape[-1])
        model.pos_embed.data[0, -len(waves) :] = waves
    return model


def run_recipe(
    recipe: Recipe,
    *,
    seed: int = 0,
    tuning: bool = False,
    runtime: Runtime | None = None,
    run_folder: str | Path | None = None,
    progress: bool = True,
) -> Run:
    """Train as the recipe says. A `run_folder` receives the checkpoint and the finished model."""
    saved_model = None if run_folder is None else Path(run_folder) / MODEL_FILE
    if saved_model and saved_model.exists() and not saved_model.with_name(CHECKPOINT_FILE).exists():
        raise FileExistsError(f"{saved_model} would be overwritten: use another folder, or delete it")
    data = load_data(recipe, tuning)
    model = build_model(recipe, data, seed)
    history = train(
        model,
        build_task(recipe),
        data,
        recipe,
        seed=seed,
        runtime=runtime,
        run_folder=run_folder,
        progress=progress,
    )
    classifier = Classifier(model, describe(recipe, data))
    if saved_model:
        classifier.save(saved_model)
    return Run(data, classifier, history)
