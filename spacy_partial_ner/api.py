"""The function behind each command. With `declare` and `annotated_types`, this is the package's
public Python interface. It is apart from `__init__` because every `spacy.blank()` imports that."""

from .comparison import compare
from .corpus import ReadOptions, convert
from .evaluation import evaluate
from .files import InputError
from .inspection import inspect
from .pipelines import Decoding
from .planning import TrainOptions
from .ray_engine import tag_with_ray
from .tagging import tag
from .teaching.distilling import distill
from .teaching.extending import extend
from .teaching.teachers import Teacher
from .training import train

__all__ = [
    "Decoding",
    "InputError",
    "ReadOptions",
    "Teacher",
    "TrainOptions",
    "compare",
    "convert",
    "distill",
    "evaluate",
    "extend",
    "inspect",
    "tag",
    "tag_with_ray",
    "train",
]
