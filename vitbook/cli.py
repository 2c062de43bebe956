"""The command line's grammar. It imports no torch, so that help is instant."""

import argparse
import sys
from collections.abc import Sequence
from pathlib import Path


def build_parser() -> argparse.ArgumentParser:
    hardware = argparse.ArgumentParser(add_help=False)
    hardware.add_argument("--device", help="cpu, cuda, cuda:N or mps (default: the best present)")
    hardware.add_argument("--precision", help="float32, bfloat16 or float16 (default: the device's fastest)")
    training = argparse.ArgumentParser(add_help=False, parents=[hardware])
    training.add_argument(
        "--compile",
        action=argparse.BooleanOptionalAction,
        help="torch.compile (default: long runs on recent GPUs)",
    )

    parser = argparse.ArgumentParser(prog="vitbook", description="Train the book's Vision Transformers.")
    commands = parser.add_subparsers(dest="command", required=True)

    train = commands.add_parser(
        "train", parents=[training], help="train one experiment, resuming if it was cut off"
    )
    train.add_argument(
        "experiment", nargs="?", default="fashion", help="see --list (default: fashion, bundled)"
    )
    train.add_argument("--list", action="store_true", help="name every experiment and stop")
    train.add_argument(
        "--scale", default="auto", help="quick, reduced or full (default: full with a CUDA GPU, else quick)"
    )
    train.add_argument("--seed", type=seed, default=0)
    train.add_argument("--epochs", type=int, help="instead of the recipe's")
    train.add_argument(
        "--data", type=Path, help="train/CLASS and test/CLASS folders, instead of the recipe's data"
    )
    train.add_argument(
        "--tune", action="store_true", help="score on a validation split and leave the test set alone"
    )
    train.add_argument(
        "--out", type=Path, help="folder for the checkpoint, model and curves (default: under runs/)"
    )

    record = commands.add_parser(
        "record", parents=[training], help="list missing records, or make those named"
    )
    record.add_argument(
        "experiments", nargs="*", metavar="EXPERIMENT", help="names, or patterns such as 'ladder-*'"
    )
    record.add_argument("--scale", default="full", choices=("quick", "reduced", "full"), help="default: full")
    record.add_argument("--seeds", type=seed, nargs="+", help="default: 0 1 2")
    record.add_argument(
        "--rates",
        type=rate,
        nargs="+",
        help="record a sweep instead: each rate, scored on a validation split",
    )
    record.add_argument("--out", type=Path, help="folder for the records (default: the package's own)")

    measure = commands.add_parser(
        "measure",
        parents=[hardware],
        help="list the measurements on pretrained models, or repeat those named",
    )
    measure.add_argument("names", nargs="*", metavar="NAME", help="names, or patterns such as 'probes-*'")
    measure.add_argument("--out", type=Path, help="folder for the results (default: the package's own)")
    return parser


def seed(text: str) -> int:
    if not 0 <= int(text) < 2**63:
        raise ValueError(text)
    return int(text)


def rate(text: str) -> float:
    if not 0 < float(text) < float("inf"):
        raise ValueError(text)
    return float(text)


def main(argv: Sequence[str] | None = None) -> int:
    arguments = build_parser().parse_args(argv)
    try:
        from vitbook import commands

        getattr(commands, arguments.command)(arguments)
    except (ValueError, OSError, FloatingPointError) as error:
        print(f"vitbook: {error}", file=sys.stderr)
        return 1
    except KeyboardInterrupt:
        print("vitbook: interrupted. The same command resumes from the last checkpoint.", file=sys.stderr)
        return 130
    return 0
