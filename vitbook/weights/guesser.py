"""The one model that ships with the package: seed 0 of the experiment `masked` at full size."""

from pathlib import Path

from vitbook.models.masked import ColourGuesser
from vitbook.models.vit import ViT
from vitbook.storage import read_tensors

FILE = Path(__file__).with_name("colour_guesser.safetensors")
KIND, VERSION = "colour guesser", 1


def load_colour_guesser() -> ColourGuesser:
    """It takes 32 x 32 colour images scaled to [-1, 1], and has seen CIFAR-10 without its labels."""
    arguments, state = read_tensors(FILE, KIND, VERSION)
    model = ColourGuesser(ViT(**arguments))
    model.load_state_dict(state)
    return model.eval()
