"""The function behind each command. With `declare` and `annotated_types`, this is the package's
public Python interface. It is apart from `__init__` because every `spacy.blank()` imports that."""

from .data.corpus import ReadOptions, convert
from .data.inspection import inspect
from .evaluation.comparison import compare
from .evaluation.scores import evaluate
from .files import InputError
from .pipeline.loading import Decoding
from .tagging.local import tag
from .tagging.ray_engine import tag_with_ray
from .teaching.distilling import distill
from .teaching.extending import extend
from .teaching.teachers import Teacher
from .training.compacting import compact
from .training.options import TrainOptions
from .training.trainer import train

__all__ = [
    "Decoding",
    "InputError",
    "ReadOptions",
    "Teacher",
    "TrainOptions",
    "compact",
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
