"""What each command does."""

from argparse import Namespace
from dataclasses import replace
from fnmatch import filter as matching
from pathlib import Path

from vitbook.experiments import EXPERIMENTS, find_recipe, load_data, records, run_recipe
from vitbook.runtime import Runtime, choose_scale
from vitbook.training.checkpoint import CHECKPOINT_FILE

RUNS = Path("runs")


def train(arguments: Namespace) -> None:
    if arguments.list:
        for name, experiment in EXPERIMENTS.items():
            print(f"{name:24}{experiment.summary}")
        return
    scale = choose_scale(arguments.scale)
    recipe = find_recipe(arguments.experiment, scale)
    if arguments.epochs is not None:
        recipe = replace(recipe, epochs=arguments.epochs)
    runtime = Runtime.detect(arguments.device, arguments.precision, arguments.compile)
    name = f"{arguments.experiment}-{scale}{'-tune' * arguments.tune}"
    folder = arguments.out or RUNS / f"{name}-seed{arguments.seed}-{recipe.fingerprint}"

    print(f"{arguments.experiment} at scale {scale} on {runtime}")
    print(load_data(recipe, arguments.tune), flush=True)
    if (folder / CHECKPOINT_FILE).exists():
        print(f"picking up the run saved in {folder}; delete that folder to start again", flush=True)
    run = run_recipe(recipe, seed=arguments.seed, tuning=arguments.tune, runtime=runtime, run_folder=folder)

    from vitbook.figures.curves import save_curves  # late, so that listing does not wait for matplotlib

    save_curves(run.history, run.data.test_name, folder / "curves.png")
    print(f"set-up {run.history.setup_seconds:.1f} s, training {run.history.train_seconds:.1f} s")
    print(f"model, checkpoint and curves are in {folder}")
    print(f"{run.data.test_name} accuracy {run.history.final['accuracy']:.1%}")


def record(arguments: Namespace) -> None:
    scale, seeds, folder = arguments.scale, arguments.seeds or records.SEEDS, arguments.out or records.FOLDER
    names = [name for name, experiment in EXPERIMENTS.items() if scale in experiment.recipes]
    if arguments.experiments:
        # A pattern that matches nothing stays, to be refused below before anything is trained.
        names = [name for pattern in arguments.experiments for name in matching(names, pattern) or [pattern]]
    missing = {
        name: lacking for name in names if (lacking := records.missing_seeds(name, scale, seeds, folder))
    }
    if not missing:
        print(f"no {scale} record is missing")
    for name, lacking in missing.items():
        print(f"{name:24}lacks {scale} records for seeds {' '.join(map(str, lacking))}", flush=True)
    if not arguments.experiments:
        return

    runtime = Runtime.detect(arguments.device, arguments.precision, arguments.compile)
    for name, lacking in missing.items():
        for seed in lacking:
            made = records.make_record(name, scale, seed, runtime, RUNS, folder)
            print(f"{name} seed {seed}: test accuracy {made.accuracy:.1%}", flush=True)
