"""One pipeline's part in a merged one, and which entity wins where the members disagree."""

from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any, NamedTuple

from spacy.language import Language
from spacy.tokens import Doc
from spacy.vocab import Vocab

from ..annotation import GIVEN_SENTENCES, register_confidence, set_sentences
from . import merged_copies as copies
from .merged_tokens import split_tokens, token_edges
from .pipelines import Decoding, entity_types, restricted, retokenizes


class Found(NamedTuple):
    """An entity, by its characters. `rank` is its member's place among the members."""

    start: int
    end: int
    label: str
    confidence: float | None
    rank: int
    kb_id: str = ""
    id: str = ""


@dataclass(frozen=True)
class Member:
    """`nlp` is None for the member whose components stand before the merged component.

    `labels` gives each of the member's own types its new name, or None if it is dropped.
    """

    name: str
    nlp: Language | None
    labels: Mapping[str, str | None] = field(default_factory=dict)

    @classmethod
    def whole(cls, name: str, nlp: Language) -> "Member":
        return cls(name, nlp, {label: label for label in sorted(entity_types(nlp))})

    @property
    def types(self) -> set[str]:
        return {label for label in self.labels.values() if label}

    @property
    def has_settings(self) -> bool:
        pipeline = self.nlp.pipeline if self.nlp else ()
        return any(hasattr(pipe, "with_settings") for _, pipe in pipeline)

    @property
    def subtypes(self) -> dict[str, list[str]]:
        """Each parent's subtypes, by their new names."""
        found = {}
        for _, pipe in self.nlp.pipeline if self.nlp else ():
            for parent, kinds in getattr(pipe, "subtypes", {}).items():
                found[parent] = [kind for kind in dict.fromkeys(map(self.label_of, kinds)) if kind]
        # With a type dropped or given a parent's name, the hierarchy may no longer hold.
        is_whole = self.types.isdisjoint(found) and all(self.labels.values())
        return found if is_whole else {}

    def relabelled(self, rename: Mapping[str, str], types: Iterable[str] | None) -> "Member":
        """With its types renamed, and then only `types` kept."""
        renamed = {own: new and rename.get(new, new) for own, new in self.labels.items()}
        kept = set(renamed.values() if types is None else types)
        return replace(self, labels={k: new if new in kept else None for k, new in renamed.items()})

    def with_settings(self, threshold: Any, context: bool | None) -> "Member":
        """A threshold by type uses the new names, and leaves a member that has none of them."""
        if self.nlp is None or not self.has_settings:
            return self
        if isinstance(threshold, Mapping):
            own = {old: threshold[new] for old, new in self.labels.items() if new in threshold}
            threshold = own or None
        return replace(self, nlp=Decoding(threshold, context=context).load(self.nlp))

    def restricted(self, types: Collection[str]) -> "Member":
        """With only `types` competing in its model, if that is one of ours."""
        if self.nlp is None:
            return self
        with restricted(self.nlp, [k for k, new in self.labels.items() if new in types]) as masked:
            return replace(self, nlp=masked)

    def find(self, docs: Sequence[Doc], rank: int) -> list[list[Found]]:
        """What the member finds in each doc's text, as it would alone."""
        own = docs if self.nlp is None else self.nlp.pipe(_own_doc(self.nlp, d) for d in docs)
        return [self.entities(doc, rank) for doc in own]

    def entities(self, doc: Doc, rank: int) -> list[Found]:
        """The entities of a doc that the member has tagged, renamed and filtered."""
        register_confidence()
        return [
            Found(e.start_char, e.end_char, label, e._.confidence, rank, e.kb_id_, e.id_)
            for e in doc.ents
            if (label := self.label_of(e.label_))
        ]

    def label_of(self, own: str) -> str | None:
        return self.labels.get(own, own)


def _own_doc(nlp: Language, doc: Doc) -> Doc:
    if doc.has_unknown_spaces and not retokenizes(nlp):
        own = Doc(nlp.vocab, words=[token.text for token in doc])
    else:
        own = nlp.tokenizer(doc.text)
    if given := doc.user_data.get(GIVEN_SENTENCES):
        starts = token_edges(own)[0]
        set_sentences(own, [starts[s.start_char] for s in doc.sents if s.start_char in starts])
        own.user_data[GIVEN_SENTENCES] = given
    return own


def aligned(doc: Doc, found: Sequence[Found]) -> tuple[Doc, list[Found], tuple[dict, dict]]:
    """The doc with a token boundary at each end of each entity, the entities, and its edges."""
    starts, ends = token_edges(doc)
    if all(entity.start in starts and entity.end in ends for entity in found):
        return doc, list(found), (starts, ends)
    text, trimmed = doc.text, []
    for entity in found:
        if entity.start not in starts or entity.end not in ends:
            inner = text[entity.start : entity.end]
            start = entity.end - len(inner.lstrip())
            entity = entity._replace(start=start, end=start + len(inner.strip()))
        if entity.start < entity.end:
            trimmed.append(entity)
    doc = split_tokens(doc, {edge for entity in trimmed for edge in entity[:2]})
    return doc, trimmed, token_edges(doc)


def flatten(found: Sequence[Found]) -> list[Found]:
    """Entities that do not overlap: the more confident of two or, where either has no confidence,
    that of the earlier member."""
    confident = sorted(
        (entity for entity in found if entity.confidence is not None),
        key=lambda entity: (-(entity.confidence or 0), entity[:3]),
    )
    plain = [entity for entity in found if entity.confidence is None]
    by_member = sorted([*_first_come(confident), *plain], key=lambda entity: entity.rank)
    # An entity that lost to a more confident one is back if that one then lost too.
    return sorted(_first_come([*by_member, *confident]), key=lambda entity: entity.start)


def _first_come(entities: Sequence[Found]) -> list[Found]:
    taken: set[int] = set()
    kept = []
    for entity in entities:
        if taken.isdisjoint(characters := range(entity.start, entity.end)):
            taken.update(characters)
            kept.append(entity)
    return kept


def save_members(members: Sequence[Member], folder: Path, vocab: Vocab) -> list[dict[str, Any]]:
    """Write each pipeline, less any vectors that `vocab` or an earlier one has, and list them."""
    entries, stored = [], [vocab]
    for rank, member in enumerate(members):
        entries.append(entry := {"name": member.name, "labels": dict(member.labels)})
        if member.nlp is not None:
            shared: Any = copies.find_table(member.nlp.vocab, stored)
            entry.update(folder=f"member{rank}", vectors=shared)
            member.nlp.to_disk(
                folder / f"member{rank}", exclude=copies.WITHOUT_VECTORS if shared else []
            )
            stored.append(member.nlp.vocab)
    return entries


def load_members(entries: Sequence[dict[str, Any]], folder: Path, vocab: Vocab) -> list[Member]:
    members, stored = [], [vocab]
    for entry in entries:
        nlp = None
        if "folder" in entry:
            table = copies.table_at(entry["vectors"], stored)
            nlp = copies.load_with_table(folder / entry["folder"], table)
            stored.append(nlp.vocab)
        members.append(Member(entry["name"], nlp, entry["labels"]))
    return members


def merged_component(nlp: Language) -> Any:
    """The component that ends a merged pipeline, or None."""
    last = nlp.pipeline[-1][1] if nlp.pipeline else None
    return last if getattr(last, "replaces_entities", False) else None


def members_of(name: str, nlp: Language, *, is_host: bool = False) -> list[Member]:
    """A merged pipeline's members, or else the pipeline as the only one.

    Each has a pipeline, but for the one that stands before the merged component of a host.
    """
    merged = merged_component(nlp)
    if merged is None:
        return [Member.whole(name, nlp)]
    members = [member.relabelled({}, merged.active_labels) for member in merged.members]
    return [
        member
        if member.nlp or is_host
        else replace(member, nlp=copies.copy_pipeline(nlp, [merged.name]))
        for member in members
    ]
