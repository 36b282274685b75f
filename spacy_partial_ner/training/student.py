"""A run's one pipeline, which can be trained several times from the weights that it came with."""

from collections.abc import Sequence
from copy import deepcopy
from dataclasses import replace
from functools import partial
from typing import Any, NamedTuple

import numpy as np
from spacy.language import Language
from spacy.training import Example
from spacy.util import resolve_dot_names
from tqdm import tqdm

from ..data.corpus import Corpus
from ..data.pieces import Piece
from ..data.reader import Reader
from ..data.stored import StoredDocs
from ..ml.features import Lexicon
from ..ml.models import SPELLING_DROPOUT
from ..pipeline.pipelines import Decoding, layers_of, our_component
from .checkpoints import load_weights, weights_of
from .loop import Material, practise
from .plan import Plan, model_settings
from .tuning import usual_threshold


class Stage(NamedTuple):
    """One training.

    Attributes:
        corpora: What it learns from.
        recipes: The subsections of the plan that apply, the last one first.
        weights: How many times an epoch it sees a corpus, unless the user says.
        ending: The corpora on which it takes a few more steps, if any.
    """

    corpora: Sequence[Corpus]
    recipes: Sequence[str] = ()
    weights: dict[str, float] = {}
    ending: Sequence[Corpus] = ()


class Student:
    """`rule_names` are components that tag with it and take no part in its training."""

    def __init__(self, nlp: Language, plan: Plan, is_new: bool, rule_names: list[str]):
        self.nlp, self.plan, self.rule_names = nlp, plan, rule_names
        # From here on, the plan and the pipeline have one config.
        plan.config = nlp.config
        self._training = deepcopy(nlp.config["training"])
        self._first_weights: dict[str, bytes] = {}
        self._practised: Stage | None = None
        # Dropout is the preset's own affair for a transformer, or for a network that has learned.
        layers = [node for _, node in layers_of(nlp) if SPELLING_DROPOUT in node.attrs]
        self._speller = layers[0] if is_new and len(layers) == 1 else None
        self._spelling = self._speller.attrs[SPELLING_DROPOUT] if self._speller else 0
        config = nlp.config.interpolate()
        names = [config["training"]["train_corpus"], config["training"]["dev_corpus"]]
        self._reader: Any
        self._reader, self._dev_reader = resolve_dot_names(config, names)

    @property
    def is_new(self) -> bool:
        """Whether it is one of our own networks, and has learned nothing before this run."""
        return self._speller is not None

    def begin(self, stage: Stage) -> Material:
        """Go back to the first weights, and set the config for this stage."""
        if self._first_weights:
            load_weights(self.nlp, self._first_weights)
            our_component(self.nlp).add_corpora({})
        self._practised = None
        self.plan.config["training"] = deepcopy(self._training)
        self.plan.follow(stage.recipes)
        material, lengths = self._material(stage.corpora)
        self._regularise(material)
        self.plan.fit_to(lengths, stage.weights)
        return material

    def end(self, stage: Stage) -> None:
        if stage.ending:
            self._practise(self._material(stage.ending)[0], self.plan.ending())

    def practise(self, stage: Stage) -> Language:
        """Train in silence, with no dev data. What is returned holds until the next training."""
        if stage != self._practised:
            self._first_weights = self._first_weights or weights_of(self.nlp)
            material = self.begin(stage)
            self._practise(material, self.nlp.config.interpolate()["training"])
            self.end(stage)
            self._practised = stage
        threshold = usual_threshold(our_component(self.nlp), self.plan)
        return Decoding(threshold, context=self.plan.options.context is not False).load(self.nlp)

    def dev_examples(self, corpora: Sequence[Corpus]) -> list[Example]:
        reader: Any = self._dev_reader
        if not isinstance(reader, Reader):
            return list(reader(self.nlp)) if corpora else []
        docs = (doc for corpus in corpora for doc in corpus.spread(reader.limit).docs)
        return list(reader.examples(docs, self.nlp))

    def _practise(self, material: Material, training: dict[str, Any]) -> None:
        with self.nlp.select_pipes(disable=self.rule_names):
            practise(self.nlp, material, training)

    def _regularise(self, material: Material) -> None:
        plan = self.plan
        if not (self._speller and plan["adapts"] and model_settings(self.nlp.config)):
            return
        if dropout := plan.recipe.get("dropout"):
            plan.prefer("training.dropout", dropout)
        key = f"components.{our_component(self.nlp).name}.model.tok2vec.{SPELLING_DROPOUT}"
        encoder = model_settings(self.nlp.config)["tok2vec"]
        if SPELLING_DROPOUT in encoder and not plan.is_given(key):
            hidden = self._spelling
            # Spelling is all that it knows of a word that has no vector.
            if SPELLING_DROPOUT in plan.recipe and self._known(material) >= plan["known_words"]:
                hidden = plan.recipe[SPELLING_DROPOUT]
            encoder[SPELLING_DROPOUT] = self._speller.attrs[SPELLING_DROPOUT] = hidden

    def _known(self, material: Material) -> float:
        """The share of the mentions' words that have a vector."""
        vocab, pieces = self.nlp.vocab, [each for each in material.items if isinstance(each, Piece)]
        keys = [
            each.words[m.start : m.end, 0] for each in pieces for m in each.supervision.mentions
        ]
        if not (keys and vocab.vectors.size):
            return 0.0
        distinct, counts = np.unique(np.concatenate(keys), return_counts=True)
        lexicon = Lexicon(vocab, {}, vocab.vectors.shape[1])
        vectors, _ = lexicon.vectors(lexicon.texts(distinct))
        return float(np.average(vectors.any(axis=1), weights=counts))

    def _material(self, corpora: Sequence[Corpus]) -> tuple[Material, dict[str, list[int]]]:
        """With the lengths of each corpus's examples. Another reader reads the run's files."""
        if not isinstance(self._reader, Reader):
            lengths = {corpus.name: list(corpus.lengths()) for corpus in corpora}
            return Material(list(self._reader(self.nlp)), list), lengths
        pieces = {c.name: self._pieces(c) for c in sorted(corpora, key=lambda c: c.name)}
        items = [piece for own in pieces.values() for piece in own]
        material = Material(items, partial(self._reader.batch, nlp=self.nlp))
        return material, {name: list(map(len, own)) for name, own in pieces.items()}

    def _pieces(self, corpus: Corpus) -> list:
        docs: Any = corpus.spread(self._reader.limit).docs
        is_tokenised: Any = ()
        tokenizer = self.nlp.config["nlp"]["tokenizer"]
        if isinstance(docs, StoredDocs) and docs.vocab().cfg.get("tokenizer") == tokenizer:
            docs, is_tokenised = replace(docs, vocab=lambda: self.nlp.vocab), docs.in_given_tokens()
        shown = tqdm(
            docs, f"Preparing {corpus.name}", unit=" documents", disable=None, leave=False, delay=2
        )
        return list(self._reader.pieces(shown, self.nlp, is_tokenised))
