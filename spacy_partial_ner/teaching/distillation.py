"""`distill`: one student from any number of teachers and unlabelled text."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from spacy.language import Language

from ..annotation import annotated_types, declare, marked_shares
from ..data.corpora import (
    Corpora,
    Corpus,
    ReadOptions,
    check_keys,
    named,
    read_annotated,
    read_texts,
)
from ..data.documents import tokenize
from ..data.formats.records import Record
from ..data.inputs import is_path
from ..evaluation.scores import predict
from ..files import PathLike
from ..pipeline.pipelines import load_pipeline, saved_path
from ..pipeline.scoring import score_entities
from ..training.loop import own_state
from ..training.options import TrainOptions
from ..training.output import CACHE, claimed
from ..training.plan import configure, reading_pipeline
from ..training.trainer import hold_out, train_on
from ..training.weak import RULES, labelled_by_rules
from . import student
from .agreement import agreement, count_names, warn_of_weak_types
from .names import check_names
from .opinions import Opinion, Settings
from .panel import Engine, Panel
from .taught_corpus import TAUGHT, split_taught, with_weights
from .taught_text import TaughtText
from .teachers import Teacher, as_teachers
from .warm_start import choose_donor, student_of


def distill(
    teachers: Sequence[Teacher | Language | PathLike],
    text: Corpora,
    output: PathLike,
    *,
    gold: Corpora = (),
    dev: Corpora = (),
    read: ReadOptions | None = None,
    options: TrainOptions | None = None,
    from_scratch: bool = False,
    engine: str = "local",
    n_process: int = 1,
    address: str | None = None,
) -> dict[str, Any]:
    """Train one student on what teachers say of unlabelled text, and save `output/model-best`.

    Args:
        teachers: Each a `Teacher`, or the source of one. There may be none if `options` has
            names or patterns.
        text: Files in any format, Docs or strings. Their labels are not read.
        output: The folder to write.
        gold: Annotated corpora to mix in.
        dev: Annotated corpora on which the model is chosen. By default, held-out text and `gold`.
        read: How the files are read. Its `types` and `rename` apply to `gold` and `dev`.
        options: How to train.
        from_scratch: Do not start from a teacher's weights, even if they fit.
        engine: "local", or "ray" to run the teachers on Ray.
        n_process: The number of Ray's actors.
        address: The Ray cluster's address. By default Ray runs on this machine.

    Returns:
        The dev scores. For each taught type, "names" has the number of distinct names in the
        text, and "agreement" the student's scores against its teachers on held-out text.

    Raises:
        InputError: A teacher or a file cannot be read, a teacher has nothing to teach, or `output`
            would harm an input.
        ValueError: The options do not fit the data.
    """
    read, options, output = read or ReadOptions(), options or TrainOptions(), Path(output)
    given, (text, gold, dev) = as_teachers("teachers", teachers), map(named, (text, gold, dev))
    where = Engine(engine, n_process, address)
    if not (given or options.names or options.patterns) or not text:
        raise ValueError("A student needs --text, and a --teacher, --names or --patterns")
    ruled: Any = {RULES: ()} if options.names or options.patterns else {}
    check_keys("--types", read.types, gold, dev)
    check_keys("--incomplete", read.incomplete, gold, dev, ruled)
    options = with_weights(options, {TAUGHT: (), **gold, **ruled})
    sources = [saved_path(teacher.source) for teacher in given if is_path(teacher.source)]
    with claimed(output, sources, text, gold, dev, options.inputs()), own_state():
        panel = Panel(given, Settings(read, options.gpu_id, options.context is not False), where)
        options = student.like_teachers(options, list(panel.donors()))
        nlp = reading_pipeline(options)
        labelled, held_out = (read_annotated(c, nlp, read, only_filter=True) for c in (gold, dev))
        check_names(given, panel.own_types(), read, [*labelled, *held_out])
        records = read_texts(text, read)
        labelled += labelled_by_rules(records, nlp, options, read)
        if not dev:
            labelled, held_out = hold_out(labelled)
        if not given:
            return {**train_on(labelled, held_out, output, options), "names": {}, "agreement": {}}
        opinions = panel.opinions(records, output / CACHE)
        taught, unseen = _taught(records, opinions, options)
        training, finish = [taught, *labelled], None
        untaught = panel.untaught_types().difference(*(corpus.types for corpus in training))
        held_out = [_without(untaught, c) for c in held_out] if dev else [unseen, *held_out]
        if not (dev or labelled) and student.decodes_by_default(options, opinions):
            finish = student.default_decoding
            options = replace(options, tune_thresholds=False, context=options.context is not False)
        donor, options = choose_donor(() if from_scratch else panel.donors(), training, options)
        options = student.for_posteriors(options, training)
        start = student_of(donor, options) if donor else None
        scores = train_on(training, held_out, output, options, start, finish=finish)
        trained = load_pipeline(output, options.gpu_id)
        if finish:
            scores |= score_entities(predict(trained, unseen.docs))
        names = count_names(taught.docs, taught.types)
        agreed = agreement(trained, unseen.docs)
    warn_of_weak_types(names, agreed)
    return {**scores, "names": names, "agreement": agreed}


def _taught(
    records: Sequence[Record], opinions: Sequence[list[Opinion]], options: TrainOptions
) -> tuple[Corpus, Corpus]:
    nlp, notes, texts = reading_pipeline(options), Counter[str](), []
    keep_tokens = not configure(options)["corpora"]["train"].get("retokenize")
    odds = student.odds_for(options)
    for record, given in zip(records, opinions):
        if given:
            texts.append(TaughtText(tokenize(nlp, record, keep_tokens), given, notes, odds=odds))
        else:
            notes["texts that no teacher labelled, skipped"] += 1
    return split_taught(texts, notes)


def _without(types: set[str], corpus: Corpus) -> Corpus:
    """A dev corpus that does not judge the student on `types`."""
    if not corpus.types & types:
        return corpus
    docs = [
        declare(doc, set(annotated_types(doc) or ()) - types, corpus.name, share=marked_shares(doc))
        for doc in corpus.docs
    ]
    return replace(corpus, docs=docs, types=corpus.types - types)
