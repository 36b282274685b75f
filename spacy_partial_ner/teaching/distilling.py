"""`distill`: one student from any number of teachers and unlabelled text."""

import logging
from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from ..data.corpus import Corpus, ReadOptions, blank, read_annotated
from ..data.documents import read_records, tokenize
from ..data.formats.records import Record
from ..data.tokenizer import training_tokenizer
from ..files import InputError, PathLike
from ..training.planning import TrainOptions, configure
from ..training.trainer import hold_out, train_on
from .merging import teach
from .teachers import Teacher

logger = logging.getLogger("spacy_partial_ner")
TAUGHT = "taught"
CACHE_FOLDER = "teacher-cache"


def distill(
    teachers: Sequence[Teacher | PathLike],
    text: Sequence[PathLike],
    output: PathLike,
    *,
    gold: Sequence[PathLike] = (),
    dev: Sequence[PathLike] = (),
    read: ReadOptions | None = None,
    options: TrainOptions | None = None,
) -> dict[str, Any]:
    """Train a student, and return its dev scores: without `dev`, its agreement with the teachers
    on held-out text, and its scores on held-out `gold`."""
    read, options = read or ReadOptions(), options or TrainOptions()
    config = configure(options)
    nlp = blank(config["nlp"]["lang"])
    labelled, held_out = (
        read_annotated(paths, nlp, read, only_filter=True) for paths in (gold, dev)
    )
    records = read_texts(text, read)
    consulted = []
    for teacher in teachers:
        teacher = teacher if isinstance(teacher, Teacher) else Teacher(teacher)
        opinions = teacher.consult(records, Path(output, CACHE_FOLDER), read, options.gpu_id)
        counts = Counter(m.label for opinion in opinions if opinion for m in opinion.mentions)
        if not counts:
            raise InputError(teacher.source, "this teacher finds no entity to teach in the text")
        logger.info(
            f"{teacher.source}: " + ", ".join(f"{k} {n:,}" for k, n in sorted(counts.items()))
        )
        consulted.append(opinions)
    if config["nlp"]["tokenizer"]["@tokenizers"].startswith("spacy_partial_ner."):
        nlp.tokenizer = training_tokenizer(nlp)
    taught = Corpus(TAUGHT, [], frozenset())
    for record, *answers in zip(records, *consulted):
        if given := [opinion for opinion in answers if opinion]:
            doc = tokenize(nlp, record, not config["corpora"]["train"].get("retokenize"))
            taught.docs += teach(doc, given, TAUGHT, taught.notes)
            taught.types = taught.types.union(*(opinion.types for opinion in given))
        else:
            taught.notes["texts that no teacher labelled, skipped"] += 1
    logger.info(taught.summary())
    training = [taught, *labelled]
    if not held_out:
        training, held_out = hold_out(training)
    return train_on(training, held_out, Path(output), options)


def read_texts(paths: Sequence[PathLike], read: ReadOptions) -> list[Record]:
    """The text of files in any format. Their labels, if they have any, are not used."""
    records = []
    for path in paths:
        found = read_records(Path(path), read.format, read.state(text_only=True))
        texts = [
            replace(record, mentions=[], unknown=[]) for record in found if record.text.strip()
        ]
        if not texts:
            raise InputError(path, "no text was found")
        records += texts
    return records
