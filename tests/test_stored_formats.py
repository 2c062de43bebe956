"""tests/stored/version1 was written by the release whose formats were all version 1. Never write it again."""

import shutil
from dataclasses import replace
from pathlib import Path

import pytest

from vitbook import load_classifier
from vitbook.data.bundled import fashion
from vitbook.experiments import find_recipe, run_recipe
from vitbook.training.recipe import Recipe

STORED = Path(__file__).parent / "stored" / "version1"
SHAPE = {"patch_size": 14, "dim": 8, "depth": 1, "heads": 2, "mlp_dim": 8}
RECIPE = Recipe(epochs=2, train_images=256, muon_lr=0.02, batch_size=32, model=SHAPE)


def test_a_version_1_model_gives_the_answers_that_it_gave():
    guesses = dict(load_classifier(STORED).predict(fashion().test.images[0], top=2))
    assert guesses == pytest.approx({"sandal": 0.163907, "dress": 0.158227}, abs=1e-5)


def test_a_version_1_checkpoint_resumes(tmp_path, cpu):
    folder = shutil.copytree(STORED, tmp_path / "run")
    run = run_recipe(RECIPE, run_folder=folder, runtime=cpu, progress=False)
    assert run.history.final == {"epoch": 2, "accuracy": 0.2635, "loss": 2.011695511817932}
    assert run.classifier.predict(fashion().test.images[0])[0][1] == pytest.approx(0.163907, abs=1e-5)


def test_it_is_refused_by_a_recipe_that_sets_a_field_which_it_never_had(tmp_path, cpu):
    folder = shutil.copytree(STORED, tmp_path / "run")
    with pytest.raises(ValueError, match="cosine was False and is now True"):
        run_recipe(replace(RECIPE, cosine=True), run_folder=folder, runtime=cpu, progress=False)


def test_run_folders_keep_their_names():
    recipe = find_recipe("fashion", "quick")
    assert recipe.fingerprint == "36db62cd" != replace(recipe, cosine=True).fingerprint
