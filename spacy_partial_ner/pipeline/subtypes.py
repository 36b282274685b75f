"""Types that are kinds of other types. A model tags the finest, and corpora may label any level."""

from collections.abc import Collection, Iterable, Mapping, Sequence
from graphlib import CycleError, TopologicalSorter

from spacy.tokens import Doc

from ..files import listed

# The key in a tagged doc's user_data under which its model's subtypes reach the scorer.
SUBTYPES = "entity_subtypes"
Children = Mapping[str, Sequence[str]]


class Subtypes:
    """A forest of types. A parent's mentions are exactly those of its subtypes."""

    def __init__(self, children: Children | None = None):
        self.children = {
            parent: list(dict.fromkeys(listed(f"The subtypes of {parent}", kinds)))
            for parent, kinds in (children or {}).items()
        }
        try:
            if self.children:
                TopologicalSorter(self.children).prepare()
        except CycleError as error:
            raise ValueError(
                f"The subtypes form a cycle: {' > '.join(error.args[1][::-1])}"
            ) from None
        self.parents: dict[str, str] = {}
        for parent, kinds in self.children.items():
            if not kinds:
                raise ValueError(f"{parent} is given no subtypes")
            for kind in kinds:
                if (other := self.parents.setdefault(kind, parent)) != parent:
                    raise ValueError(f"{kind} cannot be a subtype of both {other} and {parent}")

    def __bool__(self) -> bool:
        return bool(self.children)

    def finest(self, labels: Iterable[str]) -> list[str]:
        """`labels`, with each parent replaced by the types at the ends of its branches."""
        found, waiting = [], list(labels)[::-1]
        while waiting:
            if (label := waiting.pop()) in self.children:
                waiting += self.children[label][::-1]
            else:
                found.append(label)
        return list(dict.fromkeys(found))

    def lineage(self, label: str) -> list[str]:
        """`label`, its parent, and so on up."""
        line = [label]
        while line[-1] in self.parents:
            line.append(self.parents[line[-1]])
        return line

    def among(self, label: str, types: Collection[str] | None) -> str | None:
        """The finest of `types` that `label` is a kind of. None for `types` stands for all."""
        if types is None:
            return label
        return next((each for each in self.lineage(label) if each in types), None)


def subtypes_of(tagged: Doc) -> Subtypes:
    return Subtypes(tagged.user_data.get(SUBTYPES))
