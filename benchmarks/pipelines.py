"""Our pipelines beside spaCy's `ner`: throughput, latency, and growth."""

import gc
import random
from collections.abc import Callable, Iterator
from functools import partial
from itertools import cycle, islice
from pathlib import Path
from statistics import median
from typing import Any

import spacy
from clock import seconds, seconds_and_megabytes
from spacy.language import Language
from spacy.tokens import Doc
from spacy.training import Example
from spacy.training.initialize import load_vectors_into_model
from spacy.util import load_model_from_config, registry
from thinc.api import NumpyOps, get_current_ops, require_gpu, set_current_ops

from spacy_partial_ner.data.corpora import read_corpora
from spacy_partial_ner.data.pieces import split
from spacy_partial_ner.data.reader import make_example
from spacy_partial_ner.pipeline.pipelines import Decoding
from spacy_partial_ner.reports.tables import Table
from spacy_partial_ner.training.options import TrainOptions
from spacy_partial_ner.training.plan import configure

NER_CONFIG = Path(__file__).parents[1] / "project" / "configs" / "spacy-ner.cfg"
TAGGING_TOKENS, TRAINING_POOL, TRAINING_SECONDS, ROUNDS = 46_000, 200_000, 2, 3
PEER, SHIPPED = "ner, use_blis=False", "ner, as shipped"


def repeated(docs: list[Doc], tokens: int) -> Iterator[Doc]:
    for doc in cycle(docs):
        yield doc
        tokens -= len(doc)
        if tokens <= 0:
            return


def in_turns(measure: Callable[[Language], float], models: dict[str, Language]) -> dict[str, float]:
    """Each model's median. Taking turns spreads a shared machine's slow spells over all of them."""
    rounds = [{name: measure(nlp) for name, nlp in models.items()} for _ in range(ROUNDS)]
    return {name: median(each[name] for each in rounds) for name in models}


class Bench:
    def __init__(self, test: Path, train: Path, vectors: str | None, folders: dict[str, str]):
        self.vocab = (plain := spacy.blank("en")).vocab
        if vectors:
            load_vectors_into_model(plain, vectors)
        self.documents, training = (read_corpora([path], plain)[0].docs for path in (test, train))
        self.test, self.train = (
            [sentence for doc in docs for sentence in split(doc, 200)]
            for docs in (self.documents, training)
        )
        self.folders = folders
        # Full collections would charge the corpora to whichever model is running.
        gc.freeze()

    def load(self, name: str, n_types: int = 0) -> Language:
        kind = name.split(",")[0]
        if get_current_ops().device_type == "cpu":
            set_current_ops(NumpyOps(use_blis=name != PEER))
        if kind in self.folders and not n_types:
            nlp = spacy.load(self.folders[kind], vocab=self.vocab, exclude=["vocab"])
            pipe: Any = nlp.pipeline[0][1]
            pipe.cfg.update(threshold=None, context=False)
            return nlp
        has_vectors = {
            "components.ner.model.tok2vec.pretrained_vectors": bool(self.vocab.vectors.size)
        }
        options = (
            TrainOptions(preset=str(NER_CONFIG), overrides=has_vectors)
            if kind == "ner"
            else TrainOptions(preset=kind)
        )
        nlp = load_model_from_config(configure(options), vocab=self.vocab, auto_fill=True)
        pipe = nlp.pipeline[0][1]
        examples = [make_example(nlp, doc, False) for doc in self.train[:500]]
        pipe.initialize(lambda: examples, nlp=nlp)
        for index in range(n_types - len(pipe.labels)):
            pipe.add_label(f"type{index}")
        # Random weights find an entity at every token, which no trained model does.
        optimizer = nlp.create_optimizer()
        for _ in range(20):
            nlp.update(examples[:8], sgd=optimizer)
        return nlp

    def throughput(self, gpu: bool = False) -> Table:
        if gpu:
            require_gpu()
            self.vocab.vectors.to_ops(get_current_ops())
        models = {
            name: self.load(name) for name in ("fast", "paper", PEER, *([] if gpu else [SHIPPED]))
        }
        tagging, latency = in_turns(self._tagging, models), in_turns(self._latency, models)
        examples = [
            make_example(models[PEER], doc, False) for doc in repeated(self.train, TRAINING_POOL)
        ]
        random.Random(0).shuffle(examples)
        gc.freeze()
        training = in_turns(partial(self._training, examples=examples), models)
        rows = [
            [
                "ner" if gpu and name == PEER else name,
                *(
                    f"{each[name]:,.0f} ({each[name] / each[PEER]:.2f}x)"
                    for each in (tagging, training)
                ),
                f"{latency[name]:.2f} ({latency[name] / latency[PEER]:.2f}x)",
            ]
            for name in models
        ]
        header = ["Model", "Tagging, words/s", "Training, words/s", "One sentence, ms"]
        return Table("Throughput on the GPU" if gpu else "Throughput", header, rows)

    def growth_with_types(self) -> Table:
        rows = []
        for n in (4, 18, 50, 200):
            models = self.load("fast", n), self.load(PEER, n)
            ours, peer = (
                max(self._tagging(nlp, size) for _ in range(2))
                for nlp, size in zip(models, (46_000, 6_000))
            )
            rows.append([str(n), f"{ours:,.0f}", f"{peer:,.0f}", f"{ours / peer:.1f}x"])
        return Table("Tagging by number of types, words/s", ["Types", "fast", PEER, "Ratio"], rows)

    def context(self) -> Table:
        """Whole documents, from their text."""
        nlp, texts = (
            self.load("fast"),
            [doc.text for doc in repeated(list(self.documents), TAGGING_TOKENS)],
        )
        models = {"Without context": nlp, "With context": Decoding(context=True).load(nlp)}
        tokens = sum(map(len, nlp.pipe(texts)))
        rounds = [
            [seconds(partial(list, each.pipe(texts))) for each in models.values()]
            for _ in range(2 * ROUNDS)
        ]
        times = list(map(median, zip(*rounds)))
        rows = [
            [name, f"{tokens / time:,.0f}", f"{times[0] / time:.2f}x"]
            for name, time in zip(models, times)
        ]
        return Table("Context", ["`fast`", "Words/s", "Ratio"], rows)

    def growth_with_length(self) -> Table:
        words, rows = [token.text for doc in self.test for token in doc], []
        for name, sizes in (
            ("fast", (50_000, 500_000)),
            ("paper", (50_000,)),
            (PEER, (50_000,)),
        ):
            nlp = self.load(name)
            nlp(Doc(self.vocab, words[:2000]))
            for size in sizes:
                doc = Doc(self.vocab, list(islice(cycle(words), size)))
                time, memory = seconds_and_megabytes(partial(nlp, doc))
                rows.append([name, f"{size:,}", f"{time:.2f}", f"{memory:,.0f}"])
        return Table("One long document", ["Model", "Tokens", "Seconds", "More memory, MB"], rows)

    def _untagged(self, tokens: int) -> list[Doc]:
        return [Doc(self.vocab, [t.text for t in doc]) for doc in repeated(self.test, tokens)]

    def _tagging(self, nlp: Language, tokens: int = TAGGING_TOKENS) -> float:
        docs = self._untagged(tokens)
        return sum(map(len, docs)) / seconds(lambda: list(nlp.pipe(docs)))

    def _latency(self, nlp: Language) -> float:
        return 1000 * median(seconds(partial(nlp, doc)) for doc in self._untagged(2000))

    def _training(self, nlp: Language, examples: list[Example]) -> float:
        """Each model with its own config's batches, dropout and optimizer."""
        settings = registry.resolve(nlp.config.interpolate()["training"])
        random.seed(0)
        time, tokens = 0.0, 0
        for index, batch in enumerate(settings["batcher"](examples)):
            step = seconds(
                partial(nlp.update, batch, drop=settings["dropout"], sgd=settings["optimizer"])
            )
            if index:
                time, tokens = time + step, tokens + sum(map(len, batch))
            if time > TRAINING_SECONDS:
                break
        return tokens / time
