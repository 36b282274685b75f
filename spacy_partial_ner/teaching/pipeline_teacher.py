"""A spaCy pipeline as a teacher: ours, a merged one, or any other that sets `doc.ents`."""

from collections.abc import Iterator, Sequence
from typing import Any

from spacy.language import Language
from spacy.tokens import Doc
from spacy.util import minibatch

from ..data.documents import tokenize
from ..data.formats.records import Record
from ..pipeline.merged_members import Found, Member, flatten, members_of
from ..pipeline.pipelines import is_pipeline, load_pipeline, retokenizes
from ..spans import Mention
from .cache import files_fingerprint
from .opinions import Opinion, Settings, teacher_kinds

_POSTERIOR_FLOOR = 0.01


@teacher_kinds.register("pipeline")
def open_pipeline(source: str, settings: Settings) -> "PipelineTeacher | None":
    if not is_pipeline(source):
        return None
    teacher = PipelineTeacher(nlp := load_pipeline(source, settings.gpu_id), settings)
    teacher.remember_files_of(nlp)
    return teacher


class PipelineTeacher:
    """A merged pipeline's members are asked one by one, so that each gives its posterior."""

    def __init__(self, nlp: Language, settings: Settings):
        self.members = [_with_context(m, settings.context) for m in members_of("", nlp)]
        self.types = frozenset(label for member in self.members for label in member.types)
        # A pipeline in memory can be changed with no trace, so its answers are not kept.
        self.fingerprint: object = None
        self._context = settings.context

    def remember_files_of(self, nlp: Language) -> None:
        """Let the answers be cached, for a pipeline that is just as it was loaded."""
        self.fingerprint = nlp.path and [files_fingerprint(nlp.path), self._context]

    def __call__(self, records: Sequence[Record]) -> list[Opinion]:
        answers = [_ask(member, rank, records) for rank, member in enumerate(self.members)]
        opinions = []
        for by_member in zip(*answers):
            mentions = flatten([entity for found, _ in by_member for entity in found])
            posterior = [span for _, likely in by_member for span in likely]
            opinions.append(Opinion(self.types, [Mention(*m[:4]) for m in mentions], posterior, []))
        return opinions


def _with_context(member: Member, context: bool | None) -> Member:
    can = member.nlp and any(hasattr(pipe, "context") for _, pipe in member.nlp.pipeline)
    return member.with_settings(None, context) if can and context is not None else member


def _ask(
    member: Member, rank: int, records: Sequence[Record]
) -> Iterator[tuple[list[Found], list[Mention]]]:
    """Each record's entities and likely spans, under the member's new names for its types."""
    nlp: Any = member.nlp
    docs = (tokenize(nlp, record, not retokenizes(nlp)) for record in records)
    for doc, likely in _run(nlp, docs):
        found = member.entities(doc, rank)
        likely = [m._replace(label=new) for m in likely if (new := member.label_of(m.label))]
        # What the model has no probability for, such as a rule's match, is certain.
        weighed = {span[:3] for span in likely}
        certain = [Mention(*entity[:3], 1.0) for entity in found if entity[:3] not in weighed]
        taken = {i for mention in certain for i in range(mention.start, mention.end)}
        yield found, certain + [m for m in likely if taken.isdisjoint(range(m.start, m.end))]


def _run(nlp: Language, docs: Iterator[Doc]) -> Iterator[tuple[Doc, list[Mention]]]:
    """Each doc after the whole pipeline, with the spans that its unified_ner found likely."""
    names = nlp.pipe_names
    ours = [n for n, (_, pipe) in enumerate(nlp.pipeline) if hasattr(pipe, "predict_with_spans")]
    if len(ours) != 1:
        yield from ((doc, []) for doc in nlp.pipe(docs))
        return
    (place,) = ours
    pipe: Any = nlp.pipeline[place][1]
    for batch in minibatch(nlp.pipe(docs, disable=names[place:]), size=nlp.batch_size):
        best, spans = zip(*pipe.predict_with_spans(batch, _POSTERIOR_FLOOR))
        likely = [[_by_character(doc, *span) for span in own] for doc, own in zip(batch, spans)]
        pipe.set_annotations(batch, best)
        yield from zip(nlp.pipe(batch, disable=names[: place + 1]), likely)


def _by_character(doc: Doc, start: int, end: int, label: str, probability: float) -> Mention:
    span = doc[start:end]
    return Mention(span.start_char, span.end_char, label, round(probability, 4))
