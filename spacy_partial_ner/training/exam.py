"""Score a run on gold that it did not train on, beside what the gold alone would give."""

import logging
from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np
from spacy.language import Language
from spacy.training import Example

from ..annotation import corpus_name, marked_shares
from ..counts import prf, tally
from ..data.documents import tokenize
from ..data.texts import name_key
from ..evaluation.scores import predict
from ..evaluation.significance import interval, resampled_f1
from ..pipeline.scoring import judge, score_entities
from .course import last_stage, stage_for
from .folds import folds_of
from .plan import Plan
from .split import TAUGHT, Split, count_tokens
from .student import Student
from .tuning import Tuner

logger = logging.getLogger("spacy_partial_ner")
GOLD, GOLD_AND_RULES, RESULT = "The gold alone", "The gold alone, then the rules", "The result"
# The share of resamples in which the gold alone must win, for it to take the result's place.
_SURE = 0.9
_NEW_NAMES = 20


class Exam:
    """Its trials are run when it is made. Where there are folds, `tuner` has seen them."""

    def __init__(self, student: Student, split: Split):
        self.student, self.split, self.tuner = student, split, Tuner(student.plan)
        self._answers: dict[str, list[Example]] = defaultdict(list)
        is_compared = self._is_compared()
        if split.folds:
            for number, whole in enumerate(folds_of(split), 1):
                fold = whole.sample(student.plan["trial_tokens"])
                logger.info(f"Cross-validating, fold {number} of {split.folds}")
                if is_compared:
                    self._try_gold_alone(fold)
                nlp = student.practise(last_stage(student, fold))
                references = [doc for corpus in fold.dev for doc in corpus.docs]
                self._answers[RESULT] += predict(nlp, references)
                self.tuner.add(nlp, references)
        elif is_compared:
            logger.info("Training on the gold alone, to compare")
            self._try_gold_alone(split)

    def take(self, nlp: Language, dev: Sequence[Example]) -> None:
        """Choose the trained model's decoding and score it, unless the folds have done so."""
        references = [example.reference for example in dev]
        if not self.split.folds:
            self.tuner.add(nlp, [doc for doc in references if corpus_name(doc) != TAUGHT])
        self.tuner.apply(nlp)
        if not self.split.folds:
            self._answers[RESULT] = predict(nlp, references)

    def prefers_gold_alone(self) -> bool:
        """Whether the other sources surely did harm. If so, the gold alone becomes the result."""
        simple = self._answers.get(GOLD_AND_RULES) or self._answers.get(GOLD)
        result = self._of_gold(self._answers[RESULT])
        if not simple or len(simple) != len(result) or not self.split.gold_has_all_types:
            return False
        alone, together = resampled_f1(np.stack([_counts(simple), _counts(result)]))
        if np.mean(alone > together) < _SURE:
            return False
        logger.warning(
            f"With the other sources F1 is {100 * prf(_counts(result))['f']:.1f}, and without them "
            f"{100 * prf(_counts(simple))['f']:.1f}. So the model learns from the gold alone."
        )
        self._answers[RESULT], self.tuner = simple, Tuner(self.student.plan)
        return True

    def scores(self) -> dict[str, Any]:
        examples = self._answers[RESULT]
        scores = dev_scores(examples)
        taught = sum(corpus_name(example.reference) == TAUGHT for example in examples)
        scores["scored_on"] = "folds" if self.split.folds else "dev"
        if taught:
            scores["scored_on"] = "teachers" if taught == len(examples) else "dev and teachers"
        if examples and not any(marked_shares(example.reference) for example in examples):
            mark = _mark(examples)
            scores |= {"ents_f_interval": mark["f_interval"], "mentions": mark["mentions"]}
        models = {name: self._of_gold(own) for name, own in self._answers.items()}
        if self.split.marks or len(models) > 1:
            marks = {name: _mark(own) for name, own in models.items() if own}
            scores["sources"] = self.split.marks | marks
        return scores

    def _is_compared(self) -> bool:
        """That costs a training on the gold, unless the model that labels the text is just that."""
        plan, split = self.student.plan, self.split
        gold = split.gold_in(split.training)
        if not (gold and plan.folds and (split.folds or split.gold_in(split.dev))):
            return False
        if len(gold) == len(split.training):
            return bool(split.text)
        return count_tokens(gold) <= plan["trial_tokens"]

    def _try_gold_alone(self, split: Split) -> None:
        nlp = self.student.practise(stage_for(self.student, split.gold_alone()))
        references = [e.reference for e in self.student.dev_examples(split.gold_in(split.dev))]
        with nlp.select_pipes(disable=self.student.rule_names):
            self._answers[GOLD] += predict(nlp, references)
        if self.student.rule_names:
            self._answers[GOLD_AND_RULES] += predict(nlp, references)

    def _of_gold(self, examples: Sequence[Example]) -> list[Example]:
        return [each for each in examples if corpus_name(each.reference) in self.split.gold]


def dev_scores(examples: Sequence[Example]) -> dict[str, Any]:
    """With no dev data there are no scores, which is not the same as scores of 0."""
    scores = score_entities(examples)
    return scores if examples else scores | dict.fromkeys(("ents_p", "ents_r", "ents_f"))


def new_names(nlp: Language, split: Split, plan: Plan) -> dict[str, int]:
    """The names that a model finds most often in the text, and that no rule or corpus has."""
    sample = split.sample(plan["trial_tokens"])
    labelled = (r for c in sample.training if c.name != TAUGHT for r in c.records())
    known = {name_key(r.text[m.start : m.end]) for r in labelled for m in r.mentions}
    docs = nlp.pipe(tokenize(nlp, replace(record, tokens=None)) for record in sample.text)
    found = [" ".join(entity.text.lower().split()) for doc in docs for entity in doc.ents]
    counts = Counter(name for name in found if name_key(name) not in known)
    if not counts:
        logger.warning(
            "The model finds no name in the text that it was not given. Word `vectors`, more "
            "`text` or a few labelled examples would help it to."
        )
    return dict(counts.most_common(_NEW_NAMES))


def _counts(examples: Sequence[Example]) -> np.ndarray:
    judged = [judge(example) for example in examples]
    return tally([each.predicted.keys() for each in judged], [each.gold.keys() for each in judged])


def _mark(examples: Sequence[Example]) -> dict[str, Any]:
    counts = _counts(examples)
    bounds = interval(resampled_f1(counts[None])[0])
    return prf(counts) | {"f_interval": bounds, "mentions": int(counts[:, 2].sum())}
