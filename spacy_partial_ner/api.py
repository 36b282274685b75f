"""The function behind each command. With `declare` and `annotated_types`, this is the package's
public Python interface. It is apart from `__init__` because every `spacy.blank()` imports that."""

from .data import inspection
from .data.corpus import Corpus, convert
from .data.formats import Format
from .data.formats.records import Mention, Record
from .data.options import ReadOptions
from .evaluation import comparison, scores
from .files import InputError
from .pipeline.loading import Decoding
from .reports import reviewing, tables
from .reports.inspection import inspection_tables
from .reports.notebook import showing
from .reviewing import correcting, ranking, suggesting
from .tagging.local import tag
from .tagging.ray_engine import tag_with_ray
from .teaching import distilling, extending
from .teaching.merging import merge
from .teaching.opinions import Opinion, teacher_kinds
from .teaching.tables import extension_tables, student_tables
from .teaching.teachers import Teacher
from .training import trainer
from .training.compacting import compact
from .training.options import TrainOptions

# Each result is a dict that a notebook shows as the tables that the command prints.
compare = showing(tables.comparison_report_tables)(comparison.compare)
correct = showing(reviewing.correction_table)(correcting.correct)
distill = showing(lambda found: [*tables.score_tables(found), *student_tables(found)])(
    distilling.distill
)
evaluate = showing(tables.score_tables)(scores.evaluate)
extend = showing(lambda found: [*tables.score_tables(found), *extension_tables(found)])(
    extending.extend
)
inspect = showing(inspection_tables)(inspection.inspect)
review = showing(reviewing.review_tables)(ranking.review)
suggest = showing(reviewing.suggestion_table)(suggesting.suggest)
train = showing(tables.score_tables)(trainer.train)

__all__ = [
    "Corpus",
    "Decoding",
    "Format",
    "InputError",
    "Mention",
    "Opinion",
    "ReadOptions",
    "Record",
    "Teacher",
    "TrainOptions",
    "compact",
    "compare",
    "convert",
    "correct",
    "distill",
    "evaluate",
    "extend",
    "inspect",
    "merge",
    "review",
    "suggest",
    "tag",
    "tag_with_ray",
    "teacher_kinds",
    "train",
]
