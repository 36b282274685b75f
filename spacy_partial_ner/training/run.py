"""One training, from its corpora and config to the pipeline that is saved."""

import logging
import re
import zlib
from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from spacy.language import Language
from spacy.tokens import Doc
from spacy.training.loop import create_before_to_disk_callback
from spacy.util import registry, resolve_dot_names
from tqdm import tqdm

from ..annotation import types_of
from ..data import docbins
from ..data.corpora import Corpus
from ..data.pieces import Piece
from ..data.reader import Reader, evenly
from ..evaluation.scores import predict
from ..evaluation.thresholds import tune
from ..ml.devices import use_gpu
from ..pipeline.compaction import check_compactable, with_compact_vectors
from ..pipeline.pipelines import our_component
from ..pipeline.scoring import score_entities
from . import checks, ensembles, output
from .checkpoints import Checkpoint
from .loop import fit
from .options import TrainOptions
from .plan import configure, fits_config, plan, preset_of
from .start import continued, initialised, with_preset_for
from .weak import keep_rules

logger = logging.getLogger("spacy_partial_ner")


class Run:
    """`data` is an empty folder, which gets the corpora as `spacy train` reads them."""

    def __init__(
        self,
        training: Sequence[Corpus],
        dev: Sequence[Corpus],
        folder: Path,
        data: Path,
        options: TrainOptions,
        start: Language | None,
    ):
        self.options = options = options if start is None else with_preset_for(start, options)
        self.corpora, self.folder, self.data = training, folder, data
        use_gpu(options.gpu_id)
        config, heads = configure(options), {c.name: _types(c) for c in training}
        for part, corpora in (("train", training), ("dev", dev)):
            config["paths"][part] = str(data / part)
            for corpus, name in zip(corpora, _file_names(corpora)):
                docbins.save(corpus.docs, data / part / name)
        if start is None:
            self.nlp = initialised(config, heads, options)
            checks.check_vectors(self.nlp, options)
        else:
            self.nlp = continued(start, config, heads, options)
        if options.tune_thresholds and not self._is_tunable():
            raise ValueError("Only unified_ner has thresholds to tune")
        if options.context and not our_component(self.nlp):
            raise ValueError("--context needs a pipeline with unified_ner or multitask_ner")
        if options.compact_vectors:
            check_compactable(self.nlp)
        self.partners = ensembles.load_partners(self.nlp, options.ensemble)
        checks.check_script(self.nlp, training)
        checks.check_types(self.nlp, training, options.subtypes)
        plan(self.nlp.config, self._read(dev), options)
        self.config = self._config_text()
        self.checkpoint = Checkpoint(folder / output.CHECKPOINT, self._identity())

    def fit(self, may_show: bool) -> dict[str, Any]:
        """With `may_show`, the best model so far is kept as `model-best`."""
        resume = self.options.resume and self.checkpoint.exists()
        if self.options.resume and not resume:
            logger.warning(
                f"{self.folder} has no unfinished run, so this one starts from the beginning"
            )

        def show() -> None:
            if may_show and (self.folder / output.MODEL).exists():
                output.update_model(self.nlp, self.folder)
            elif may_show:
                output.save_run(self.nlp, self.folder, self.config, self.data)

        return fit(self.nlp, self.training, self.dev, self.checkpoint, show, resume)

    def complete(self, scores: dict[str, Any]) -> tuple[Language, dict[str, Any]]:
        """The trained pipeline with its partners, decoding and rules, and its dev scores then."""
        nlp, options, references = self.nlp, self.options, [example.y for example in self.dev]
        self.training.clear()
        for corpus, share in getattr(our_component(nlp), "shares", {}).items():
            logger.info(f"{corpus}: an estimated share of {share:.2f} of its mentions is marked")
        if self.partners:
            ensembles.join(nlp, self.partners)
        if options.compact_vectors:
            nlp = with_compact_vectors(nlp)
        is_tuned = self._tune(nlp, references)
        has_rules = keep_rules(nlp, self.corpora)
        if self.partners or options.compact_vectors or is_tuned or has_rules:
            scores = score_entities(predict(nlp, references))
            nlp.meta["performance"] |= {
                key: scores[key] for key in scores.keys() & nlp.meta["performance"]
            }
        callback = registry.resolve({"it": nlp.config.interpolate()["training"]["before_to_disk"]})[
            "it"
        ]
        return create_before_to_disk_callback(callback)(nlp), scores

    def _tune(self, nlp: Language, references: Sequence[Doc]) -> bool:
        pipe, thresholds, context = (
            our_component(nlp),
            self.options.tune_thresholds,
            self.options.context,
        )
        if pipe is None:
            return False
        if self.is_leaked or not (self._is_tunable() and preset_of(self.options).is_tuned):
            thresholds, context = bool(thresholds), pipe.context if context is None else context
        return tune(nlp, references, thresholds, context)

    def _is_tunable(self) -> bool:
        return hasattr(our_component(self.nlp), "threshold")

    def _read(self, dev: Sequence[Corpus]) -> dict[str, list[int]]:
        """Make the examples, and give their lengths by corpus."""
        nlp, names = (
            self.nlp,
            [self.nlp.config["training"][f"{part}_corpus"] for part in ("train", "dev")],
        )
        readers: Sequence[Any] = resolve_dot_names(nlp.config.interpolate(), names)
        if not all(isinstance(reader, Reader) for reader in readers):
            self.training, self.dev = (list(reader(nlp)) for reader in readers)
            self.is_leaked = False
            return {corpus.name: list(corpus.lengths()) for corpus in self.corpora}
        corpora = sorted(self.corpora, key=lambda corpus: corpus.name)
        pieces = {c.name: self._pieces(c, readers[0]) for c in corpora}
        self.training = [piece for own in pieces.values() for piece in own]
        self.dev = [e for c in dev for e in readers[1].examples(_limited(c, readers[1]), nlp)]
        checks.check_negatives(self.training)
        self.is_leaked = checks.is_leaked(self.training, self.dev, readers[0].max_length)
        return {name: list(map(len, own)) for name, own in pieces.items()}

    def _pieces(self, corpus: Corpus, reader: Reader) -> list[Piece]:
        docs: Any = _limited(corpus, reader)
        is_tokenised, tokenizer = (), self.nlp.config["nlp"]["tokenizer"]
        if hasattr(docs, "in_given_tokens") and docs.vocab().cfg.get("tokenizer") == tokenizer:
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
        config["paths"].update(train=str(data / "train"), dev=str(data / "dev"))
        return config.to_str(interpolate=False)

    def _identity(self) -> str:
        """What stands for the data and the settings, wherever the folder is moved."""
        checksum = 0
        for item in self.training:
            rows = item.rows if hasattr(item, "rows") else item.y.to_array(["ORTH", "ENT_TYPE"])
            checksum = zlib.crc32(rows.tobytes(), checksum)
        config = self.nlp.config.copy()
        config["paths"].update(train=None, dev=None)
        return f"{checksum} {sum(map(len, self.dev))} {config.to_str(interpolate=False)}"


def _types(corpus: Corpus) -> list[str]:
    return sorted({*(corpus.types or types_of(corpus.docs)), *corpus.count_mentions()})


def _limited(corpus: Corpus, reader: Reader) -> Sequence[Doc]:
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
