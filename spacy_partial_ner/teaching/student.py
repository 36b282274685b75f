"""What a student is trained with, where the user's options leave that open."""

from collections.abc import Sequence
from dataclasses import replace

from spacy.language import Language

from ..annotation import annotated_types
from ..data.corpora import Corpus
from ..pipeline.pipelines import our_component
from ..training.options import TrainOptions
from ..training.plan import configure, preset_of
from .opinions import Opinion
from .warm_start import Donor

# Away from its own domain a teacher misses far more than it invents. So the student is taught
# that each likely span has these times its odds, and keeps spans at a low threshold. At home that
# costs little. Both were chosen on NCBI's dev data, with a teacher of other diseases and of all.
_ODDS, _THRESHOLD = 3.0, 0.3


def like_teachers(options: TrainOptions, donors: Sequence[Donor]) -> TrainOptions:
    """With the teachers' language and subtypes."""
    languages = {donor.nlp.lang for donor in donors} - {"xx"}
    if len(languages) == 1 and not options.lang and configure(options)["nlp"]["lang"] == "en":
        options = replace(options, lang=languages.pop())
    subtypes = {k: kinds for donor in donors for k, kinds in donor.member.subtypes.items()}
    return replace(options, subtypes=options.subtypes or subtypes)


def odds_for(options: TrainOptions) -> float:
    """The papers' presets learn the teachers' posterior as it is."""
    return _ODDS if preset_of(options).is_tuned else 1.0


def for_posteriors(options: TrainOptions, training: Sequence[Corpus]) -> TrainOptions:
    """Without the discounts, if no document leaves a type undeclared. They then weigh nothing,
    and would only keep the student from learning its teachers' probabilities."""
    declarations = {annotated_types(doc) for corpus in training for doc in corpus.docs}
    if len(declarations) > 1 or any("_discount" in key for key in options.overrides):
        return options
    plain = {
        f"components.{name}.{key}": 0.0
        for name, settings in configure(options)["components"].items()
        for key in ("gold_discount", "partition_discount")
        if settings.get(key)
    }
    return replace(options, overrides={**plain, **options.overrides})


def decodes_by_default(options: TrainOptions, opinions: Sequence[Sequence[Opinion]]) -> bool:
    """Whether, with no gold data, the student gets `default_decoding` in place of tuning.

    A threshold that is tuned on a teacher's labels would only copy that teacher's misses.
    """
    spans = (span for given in opinions for opinion in given for span in opinion.posterior)
    is_set = options.tune_thresholds is not None or any("threshold" in k for k in options.overrides)
    return not is_set and preset_of(options).is_tuned and any(s.confidence != 1 for s in spans)


def default_decoding(nlp: Language) -> Language:
    our_component(nlp).threshold = _THRESHOLD
    return nlp
