"""`distill`: one student from any number of teachers and unlabelled text."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from spacy.language import Language

from ..annotation import annotated_types, declare, marked_shares
from ..data.corpus import Corpus
from ..data.inputs import Corpora, named
from ..data.options import ReadOptions
from ..files import PathLike
from ..pipeline.pipelines import load_pipeline
from ..sources.kinds import files_of
from ..sources.protocol import Opinion, Settings
from ..sources.teacher import Teacher, as_teachers
from ..training.labels import Rules, taught_corpus
from ..training.options import TrainOptions
from ..training.output import CACHE
from ..training.plan import Plan
from ..training.run import train_on, training_in
from ..training.split import Inputs, Split
from ..training.trainer import read_split
from .agreement import agreement, count_names, warn_of_weak_types
from .panel import Engine, Panel
from .warm_start import best_donor, fitting_donors, student_of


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
    read, options, folder = read or ReadOptions(), options or TrainOptions(), Path(output)
    given = as_teachers("teachers", teachers)
    inputs = Inputs(named(gold), named(dev), named(text), read)
    where = Engine(engine, n_process, address)
    if not (given or options.has_rules) or not inputs.text:
        raise ValueError("A student needs `text`, and `teachers`, `names` or `patterns`")
    with training_in(folder, options, inputs.paths(), [files_of(each.source) for each in given]):
        settings = Settings(
            read, options.gpu_id, options.context is not False, options.lang or "en"
        )
        panel = Panel(given, settings, where)
        plan = Plan(options, lang=panel.language())
        donors = [] if from_scratch else fitting_donors(panel.donors(), plan)
        if donors:
            plan = Plan(options, donors[0].nlp, plan.lang)
        plan.subtypes = plan.subtypes or panel.subtypes()
        rules = Rules(plan, read)
        panel.hand_over_rules(rules)
        split = read_split(inputs, plan, rules, *panel.own_types())
        if not panel.teachers:
            return {**train_on(plan, split, folder, rules=rules), "names": {}, "agreement": {}}
        taught, unseen = _teach(panel, plan, split, folder, is_dev_given=bool(inputs.dev))
        donor = best_donor(donors, split.training)
        start = student_of(donor, plan, split.training) if donor else None
        scores = train_on(plan, split, folder, start, rules)
        names = count_names(taught.docs, taught.types)
        agreed = agreement(load_pipeline(folder, options.gpu_id), unseen.docs)
    warn_of_weak_types(names, agreed)
    return {**scores, "names": names, "agreement": agreed}


def _teach(
    panel: Panel, plan: Plan, split: Split, folder: Path, is_dev_given: bool
) -> tuple[Corpus, Corpus]:
    """Add the teachers' labels to the split. Returns those to train on and those held out."""
    opinions, count = panel.opinions([*split.text, *split.unseen], folder / CACHE), len(split.text)
    odds = plan["teacher_odds"] if plan["adapts"] else 1.0
    taught = taught_corpus(plan, split.text, opinions[:count], False, odds)
    unseen = taught_corpus(plan, split.unseen, opinions[count:], True, odds)
    if not (split.training or split.dev):
        _decode_without_gold(plan, opinions)
    split.training.insert(0, taught)
    if is_dev_given:
        untaught = panel.untaught_types().difference(*(corpus.types for corpus in split.training))
        split.dev = [_without(untaught, corpus) for corpus in split.dev]
    elif unseen.docs:
        split.dev.insert(0, unseen)
    # Where every document declares every type the discounts weigh nothing. They would only keep
    # the student from learning its teachers' probabilities.
    if len({annotated_types(doc) for corpus in split.training for doc in corpus.docs}) == 1:
        plan.drop_discounts()
    return taught, unseen


def _decode_without_gold(plan: Plan, opinions: Sequence[Sequence[Opinion]]) -> None:
    """A threshold that is tuned on a teacher's labels would only copy that teacher's misses."""
    spans = (span for given in opinions for opinion in given for span in opinion.posterior)
    is_open = plan["adapts"] and plan.tunes_thresholds is None
    if is_open and any(span.confidence != 1 for span in spans):
        plan.fix_decoding(plan["student_threshold"])


def _without(types: set[str], corpus: Corpus) -> Corpus:
    """A dev corpus that does not judge the student on `types`."""
    if not corpus.types & types:
        return corpus
    docs = [
        declare(doc, set(annotated_types(doc) or ()) - types, corpus.name, share=marked_shares(doc))
        for doc in corpus.docs
    ]
    return replace(corpus, docs=docs, types=corpus.types - types)
