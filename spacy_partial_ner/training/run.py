"""One training, from its plan and its split to the pipeline that is saved."""

import logging
import re
import tempfile
import zlib
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from typing import Any

from spacy.language import Language
from spacy.training import Example
from spacy.training.loop import create_before_to_disk_callback
from spacy.util import registry, resolve_dot_names
from tqdm import tqdm

from ..annotation import types_of
from ..data import docbins
from ..data.corpora import records_in
from ..data.corpus import Corpus
from ..data.reader import Reader, evenly
from ..data.stored import StoredDocs
from ..data.texts import Texts
from ..evaluation.scores import predict
from ..evaluation.seen import FINGERPRINTS
from ..files import InputError
from ..ml.devices import use_gpu
from ..pipeline.compaction import check_compactable, with_compact_vectors
from ..pipeline.pipelines import our_component
from ..pipeline.rules import UNTYPED
from ..pipeline.scoring import score_entities
from ..sources.rule_source import rules_in
from . import checks, ensembles, output
from .checkpoints import Checkpoint
from .labels import Rules
from .loop import fit, own_state
from .options import TrainOptions
from .plan import Plan, fits_config
from .split import Split
from .start import continued, initialised
from .tuning import check_tunable, tune

logger = logging.getLogger("spacy_partial_ner")
Finish = Callable[[Language], Language]


@contextmanager
def training_in(folder: Path, options: TrainOptions, *inputs: object) -> Iterator[None]:
    """Hold an output folder for one command, before it does any work."""
    with output.claimed(folder, *inputs, options.inputs()), own_state():
        is_unfinished = (folder / output.CHECKPOINT).exists()
        if is_unfinished and not options.resume:
            cause = (
                "a run here is unfinished. Go on with `resume=True`, or delete this to start anew."
            )
            raise InputError(folder / output.CHECKPOINT, cause)
        if options.resume and not is_unfinished:
            logger.info(f"{folder} has no unfinished run, so this one starts from the beginning")
        yield


def train_on(
    plan: Plan,
    split: Split,
    folder: Path,
    start: Language | None = None,
    rules: Rules | None = None,
    finish: Finish | None = None,
) -> dict[str, Any]:
    """Train a new pipeline, or go on with `start`, and save what `finish` makes of it.

    A `model-best` that is there already stays until the run has ended. Where there is none, the
    best model so far is kept there from the first evaluation on.
    """
    checks.check_data(plan, split.training, start)
    with tempfile.TemporaryDirectory() as scratch:
        run = Run(plan, split, folder, Path(scratch), start, rules)
        run.fit(may_show=finish is None and not (folder / output.MODEL).exists())
        nlp, scores = run.complete()
        output.save_run(finish(nlp) if finish else nlp, folder, run.config, run.data)
        run.checkpoint.remove()
    return scores


def dev_scores(examples: Sequence[Example]) -> dict[str, Any]:
    """With no dev data there are no scores, which is not the same as scores of 0."""
    return score_entities(examples) | dict.fromkeys(
        () if examples else ("ents_p", "ents_r", "ents_f")
    )


class Run:
    """`data` is an empty folder, which gets the corpora as `spacy train` reads them."""

    def __init__(
        self,
        plan: Plan,
        split: Split,
        folder: Path,
        data: Path,
        start: Language | None,
        rules: Rules | None,
    ):
        self.plan, self.folder, self.data, options = plan, folder, data, plan.options
        use_gpu(options.gpu_id)
        self._save_data(split)
        heads = {corpus.name: _types(corpus) for corpus in split.training}
        if start is None:
            self.nlp = initialised(plan, heads)
            checks.advise_vectors(self.nlp, plan)
        else:
            self.nlp = continued(start, plan, heads)
        # From here on, the plan and the pipeline have one config.
        plan.config = self.nlp.config
        check_tunable(self.nlp, options)
        if options.compact_vectors:
            check_compactable(self.nlp)
        self.partners = ensembles.load_partners(self.nlp, options.ensemble)
        plan.fit_to(self._read(split))
        logger.info(plan.summary())
        self.config = self._config_text()
        # The rules go into every pipeline that is saved, but take no part in choosing it.
        self.rule_names = []
        if rules:
            kept = rules_in(self.nlp)
            rules.source.add_to(kept, lambda label: None if label == UNTYPED else label)
            self.rule_names.append(kept.name)
            logger.info("The saved pipeline holds the names and patterns, so they go where it goes")
        self.checkpoint = Checkpoint(folder / output.CHECKPOINT, self._identity())

    def fit(self, may_show: bool) -> None:
        """With `may_show`, the best model so far is kept as `model-best`."""

        def show() -> None:
            if may_show:
                without_rules.restore()
                if (self.folder / output.MODEL).exists():
                    output.update_model(self.nlp, self.folder)
                else:
                    output.save_run(self.nlp, self.folder, self.config, self.data)
                without_rules[:] = self.nlp.select_pipes(disable=self.rule_names)

        resume = self.plan.options.resume and self.checkpoint.exists()
        with self.nlp.select_pipes(disable=self.rule_names) as without_rules:
            fit(self.nlp, self.training, self.dev, self.checkpoint, show, resume)
        self.training.clear()

    def complete(self) -> tuple[Language, dict[str, Any]]:
        """The trained pipeline with its partners and decoding, and its dev scores then."""
        nlp, references = self.nlp, [example.reference for example in self.dev]
        for corpus, share in getattr(our_component(nlp), "shares", {}).items():
            logger.info(f"{corpus}: an estimated share of {share:.2f} of its mentions is marked")
        if self.partners:
            ensembles.join(nlp, self.partners)
        if self.plan.options.compact_vectors:
            nlp = with_compact_vectors(nlp)
        tune(nlp, references, self.plan)
        scores = dev_scores(predict(nlp, references))
        nlp.meta["performance"] = nlp.meta.get("performance", {}) | scores
        settings = {"callback": nlp.config.interpolate()["training"]["before_to_disk"]}
        return create_before_to_disk_callback(registry.resolve(settings)["callback"])(nlp), scores

    def _save_data(self, split: Split) -> None:
        for part, corpora in (("train", split.training), ("dev", split.dev)):
            self.plan.config["paths"][part] = str(self.data / part)
            for corpus, name in zip(corpora, _file_names(corpora)):
                docbins.save(corpus.docs, self.data / part / name)
        texts = Texts(record for corpus in split.training for record in records_in(corpus))
        texts.add(split.text)
        texts.to_disk(self.data / FINGERPRINTS)

    def _read(self, split: Split) -> dict[str, list[int]]:
        """Make the examples, and give their lengths by corpus."""
        nlp, config = self.nlp, self.nlp.config.interpolate()
        names = [config["training"]["train_corpus"], config["training"]["dev_corpus"]]
        readers: Sequence[Any] = resolve_dot_names(config, names)
        if not all(isinstance(reader, Reader) for reader in readers):
            self.training = list(readers[0](nlp))
            self.dev = list(readers[1](nlp)) if split.dev else []
            return {corpus.name: list(corpus.lengths()) for corpus in split.training}
        corpora = sorted(split.training, key=lambda corpus: corpus.name)
        pieces = {corpus.name: self._pieces(corpus, readers[0]) for corpus in corpora}
        self.training = [piece for own in pieces.values() for piece in own]
        dev_docs = (doc for corpus in split.dev for doc in _limited(corpus, readers[1]))
        self.dev = list(readers[1].examples(dev_docs, nlp))
        return {name: list(map(len, own)) for name, own in pieces.items()}

    def _pieces(self, corpus: Corpus, reader: Reader) -> list:
        docs: Any = _limited(corpus, reader)
        is_tokenised: Any = ()
        tokenizer = self.nlp.config["nlp"]["tokenizer"]
        if isinstance(docs, StoredDocs) and docs.vocab().cfg.get("tokenizer") == tokenizer:
            docs, is_tokenised = replace(docs, vocab=lambda: self.nlp.vocab), docs.in_given_tokens()
        shown = tqdm(
            docs, f"Preparing {corpus.name}", unit=" documents", disable=None, leave=False, delay=2
        )
        return list(reader.pieces(shown, self.nlp, is_tokenised))

    def _config_text(self) -> str:
        """The config under which `spacy train` repeats the training."""
        config, data = self.nlp.config.copy(), (self.folder / output.DATA).resolve()
        # A path that a config cannot hold is given from inside the folder.
        data = data if fits_config(str(data)) else Path(output.DATA)
        has_dev = (self.data / "dev").exists()
        config["paths"].update(
            train=str(data / "train"), dev=str(data / ("dev" if has_dev else "train"))
        )
        return config.to_str(interpolate=False)

    def _identity(self) -> str:
        """What stands for the data, the settings and the starting point, wherever the folder is."""
        config = self.nlp.config.copy()
        config["paths"].update(train=None, dev=None)
        data = [zlib.crc32(file.read_bytes()) for file in sorted(self.data.rglob("*.spacy"))]
        return f"{data} {self.nlp.meta.get('performance')} {config.to_str(interpolate=False)}"


def _types(corpus: Corpus) -> list[str]:
    return sorted({*(corpus.types or types_of(corpus.docs)), *corpus.count_mentions()})


def _limited(corpus: Corpus, reader: Reader) -> Sequence:
    return corpus.select(evenly(len(corpus.docs), reader.limit))


def _file_names(corpora: Sequence[Corpus]) -> Iterator[str]:
    """A corpus may have any name, which its docs carry. A file's must be safe and not hidden."""
    taken: set[str] = set()
    for corpus in corpora:
        name = re.sub(r"^\.|[^\w .+-]", "_", corpus.name)[:60] or "_"
        while name.casefold() in taken:
            name += "_"
        taken.add(name.casefold())
        yield f"{name}.spacy"
