"""`extend`: add types to a model without its training data."""

import logging
from collections.abc import Collection, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from spacy.language import Language
from spacy.tokens import Doc
from spacy.training import Example

from ..annotation import declare
from ..data.corpora import Corpora, Corpus, ReadOptions, named, read_texts
from ..data.documents import tokenize
from ..evaluation.scores import predict
from ..files import InputError, PathLike, listed
from ..pipeline.merged_copies import has_table
from ..pipeline.merged_members import Member, merged_component
from ..pipeline.pipelines import Pipeline, entity_types, load_pipeline, saved_path
from ..pipeline.scoring import score_entities
from ..training.loop import own_state
from ..training.options import TrainOptions
from ..training.output import claimed
from ..training.plan import reading_pipeline
from ..training.trainer import load_split, train_on
from ..training.weak import RULES, labelled_by_rules
from .absorption import absorb_types, is_unified
from .agreement import clashes, warn_of_clashes
from .merger import as_host, give_name, join
from .names import short_name
from .taught_corpus import TAUGHT, with_weights
from .teachers import Teacher

logger = logging.getLogger("spacy_partial_ner")
_NEW_MEMBER = "added"


def extend(
    model: Pipeline,
    corpora: Corpora,
    output: PathLike,
    *,
    text: Corpora = (),
    dev: Corpora = (),
    read: ReadOptions | None = None,
    options: TrainOptions | None = None,
    keep: Collection[str] | None = None,
    absorb: bool = False,
) -> dict[str, Any]:
    """Add the corpora's types to a model, and save the result as `output/model-best`.

    One of our own models goes on training, taught by itself for the types that it has. Any other
    stays as it is, and the new types get a model of their own beside it.

    Args:
        model: A pipeline: loaded, a folder or a package. It is not changed.
        corpora: Annotated corpora. There may be none if `options` has names or patterns.
        output: The folder to write.
        text: Unlabelled text. Names and patterns label it, the old types are kept on it where they
            are learned again, and agreement and clashes are measured on it.
        dev: Annotated corpora on which the model is chosen. By default some are held out.
        read: How the files are read.
        options: How to train.
        keep: The old types to keep. By default, all.
        absorb: Have one model learn the old types again, in place of a foreign `ner`.

    Returns:
        The dev scores. "agreement" has each old type's scores against the original model on text
        that was not trained on. "clashes" has, for each new type and old type, the "count" of old
        entities that a new one overlaps and their "share"; it is empty if one model has all types.

    Raises:
        InputError: The model or a file cannot be read, `keep` names a type that the model lacks,
            or `output` would harm an input.
        ValueError: The options do not fit the model or the data.
    """
    read, options, output = read or ReadOptions(), options or TrainOptions(), Path(output)
    corpora, text, dev = map(named, (corpora, text, dev))
    old = Teacher(model, types=None if keep is None else listed("keep", keep))
    if not corpora and not (text and (options.names or options.patterns)):
        raise ValueError("Give a corpus of the new types, or --names or --patterns with --text")
    options = with_weights(options, {TAUGHT: (), RULES: (), **corpora})
    with claimed(output, saved_path(model), corpora, text, dev, options.inputs()), own_state():
        nlp = load_pipeline(model, options.gpu_id)
        known = entity_types(nlp)
        if unknown := sorted(set(old.types or ()) - known):
            cause = (
                f"--keep names {', '.join(unknown)}, but its types are {', '.join(sorted(known))}"
            )
            raise InputError(old.name, cause)
        options = replace(options, lang=options.lang or nlp.lang)
        reader = reading_pipeline(options)
        records = read_texts(text, read)
        ruled = labelled_by_rules(records, reader, options, read)
        training, held_out = load_split(corpora, dev, reader, read, ruled)
        references = [doc for corpus in held_out for doc in corpus.docs]
        if is_beside := not (absorb or is_unified(nlp)):
            _train_beside(nlp, old, (training, held_out), output, options)
            unseen = [tokenize(reader, record) for record in records]
        else:
            extra = absorb_types(nlp, old, (training, held_out), records, output, options)
            unseen = [doc for corpus in extra for doc in corpus.docs]
        extended = load_pipeline(output, options.gpu_id)
        kept = set(filter(old.label_of, known))
        return _report(nlp, extended, kept, references, unseen, is_beside)


def _train_beside(
    nlp: Language,
    old: Teacher,
    corpora: tuple[Sequence[Corpus], Sequence[Corpus]],
    output: Path,
    options: TrainOptions,
) -> None:
    """The new types' model is the one that `train` would make. It comes first among the members,
    so it wins an overlap with an entity that has no confidence."""
    new_types = set().union(*(corpus.types for corpus in corpora[0]))
    if both := sorted(filter(old.label_of, new_types & entity_types(nlp))):
        logger.warning(
            f"The model has {', '.join(both)} already, so the old and the new part will both give "
            "it. Leave it out of --keep to have it from the corpus alone."
        )
    has_own = options.vectors or options.encoder or options.preset == "transformer"
    if has_table(nlp.vocab) and nlp.path and not has_own:
        logger.info(f"The new types use the word vectors of {old.name}")
        options = replace(options, vectors=str(nlp.path))

    def finish(trained: Language) -> Language:
        host, members = as_host(short_name(old.name), nlp)
        kept = [member.relabelled({}, old.types) for member in members]
        taken = {member.name for member in kept}
        names = (_NEW_MEMBER, *(f"{_NEW_MEMBER}-{n + 2}" for n in range(len(taken))))
        new = Member.whole(next(name for name in names if name not in taken), trained)
        extended = join(host, [new, *kept], "unified_ner")
        give_name(extended, f"{nlp.meta['name']}_extended", f"Extended from {Teacher(nlp).name}.")
        return extended

    train_on(*corpora, output, options, finish=finish)


def _report(
    original: Language,
    extended: Language,
    kept: set[str],
    references: list[Doc],
    unseen: list[Doc],
    is_beside: bool,
) -> dict[str, Any]:
    before, after = (predict(nlp, [*references, *unseen]) for nlp in (original, extended))
    scores = score_entities(after[: len(references)])
    pairs = [
        Example(new.predicted, declare(old.predicted, kept)) for old, new in zip(before, after)
    ]
    found = {}
    if is_beside:
        new_member = merged_component(extended).members[0].name
        found = clashes((each.predicted for each in after), new_member)
        warn_of_clashes(found, bool(unseen))
    return {**scores, "agreement": score_entities(pairs)["ents_per_type"], "clashes": found}
