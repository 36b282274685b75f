"""Start a student from a teacher's weights, where those fit the student that was asked for."""

import logging
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from typing import Any, NamedTuple

from spacy.language import Language
from spacy.util import load_model_from_config

from ..crf import tags
from ..data.corpora import Corpus
from ..ml.shim import build, shim_of
from ..pipeline.merged_copies import has_table, same_table, share_table
from ..pipeline.merged_members import Member
from ..pipeline.pipelines import load_pipeline, our_component
from ..training.options import TrainOptions
from ..training.plan import configure
from ..training.start import fine_tuning

logger = logging.getLogger("spacy_partial_ner")
# The encoders that a student takes over unasked, with the preset that trains each. A transformer
# or an ensemble is not among them, since it is distilled in order to get a smaller model.
_PRESETS = {
    "spacy_partial_ner.CharCNNEncoder.v1": "fast",
    "spacy_partial_ner.CharBiLSTMEncoder.v1": None,
}


class Donor(NamedTuple):
    """A teacher's pipeline, with its types named as the student's are."""

    name: str
    member: Member

    @property
    def nlp(self) -> Any:
        return self.member.nlp

    def places(self) -> dict[str, int]:
        """For each type that the student gets from it, the place among its own."""
        labels = list(enumerate(map(self.member.labels.get, our_component(self.nlp).labels)))
        return {label: place for place, label in reversed(labels) if label}


def choose_donor(
    donors: Iterable[Donor], training: Sequence[Corpus], options: TrainOptions
) -> tuple[Donor | None, TrainOptions]:
    """The fitting teacher whose types have most mentions, and the options to train its student
    with. If none fits, None and the options as they are."""
    mentions = sum((corpus.count_mentions() for corpus in training), Counter[str]())
    ours = [donor for donor in donors if hasattr(our_component(donor.nlp), "predict_with_spans")]
    ours.sort(key=lambda donor: -sum(mentions[label] for label in donor.places()))
    vocab = load_pipeline(options.vectors).vocab if ours and options.vectors else None
    for donor in ours:
        fitted = _fitted(donor.nlp, options)
        if fitted and donor.places() and (vocab is None or same_table(vocab, donor.nlp.vocab)):
            parts = "weights and word vectors" if has_table(donor.nlp.vocab) else "weights"
            logger.info(f"The student starts from the {parts} of {donor.name}")
            knows_all = donor.places().keys() >= mentions.keys()
            return donor, fine_tuning(donor.nlp, fitted) if knows_all else fitted
    if ours:
        logger.info("The student starts from scratch: no teacher has its encoder and vectors")
    return None, options


def _fitted(teacher: Language, options: TrainOptions) -> TrainOptions | None:
    """The options of a student like `teacher`, if that is not against those that were given."""
    theirs = _model_settings(teacher.config.interpolate())
    encoder = theirs.get("tok2vec", {})
    if encoder.get("@architectures") not in _PRESETS or options.corpus_vectors or options.encoder:
        return None
    if options.preset or any(".model." in key for key in options.overrides):
        wanted = _model_settings(configure(options).interpolate()).get("tok2vec")
        if not wanted or any(encoder.get(key) != value for key, value in wanted.items()):
            return None
    preset = options.preset or _PRESETS[encoder["@architectures"]]
    fitted = replace(options, preset=preset, vectors=None)
    own = configure(fitted)
    is_alike = all(own["nlp"][key] == teacher.config["nlp"][key] for key in ("lang", "tokenizer"))
    return fitted if is_alike and not own["paths"].get("vectors") else None


def _model_settings(config: Mapping[str, Any]) -> Any:
    components = config["components"].values()
    return next((each["model"] for each in components if each.get("factory") == "unified_ner"), {})


def student_of(donor: Donor, options: TrainOptions) -> Language:
    """A new pipeline that tags the donor's taught types as the donor does."""
    config = configure(options)
    _model_settings(config).update(_model_settings(donor.nlp.config.interpolate()))
    nlp = load_model_from_config(config, auto_fill=True)
    if has_table(donor.nlp.vocab):
        share_table(donor.nlp.vocab.vectors, nlp.vocab)
    pipe, teacher, places = our_component(nlp), our_component(donor.nlp), donor.places()
    for label in sorted(places):
        pipe.add_label(label)
    pipe.model.get_ref("tok2vec").from_bytes(teacher.model.get_ref("tok2vec").to_bytes())
    order = [tags.OUTSIDE]
    for label in pipe.labels:
        place = places[pipe.hierarchy.among(label, places)]
        order += range(tags.count_tags(place), tags.count_tags(place + 1))
    old = shim_of(teacher.model.get_ref("head"))
    head = build(pipe.model.get_ref("head"), width=old.shape["width"], n_tags=len(order))
    head.average([old.module], [order])
    return nlp
