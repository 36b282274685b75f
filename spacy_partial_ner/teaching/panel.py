"""Ask a run's teachers, here or on Ray, and put their answers together."""

import logging
import os
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path

from ..data.formats.records import Record
from ..data.inputs import is_path
from ..files import InputError
from ..tagging import ray_engine
from .opinions import Labeller, Opinion, Settings
from .teachers import Asker, Teacher
from .warm_start import Donor

logger = logging.getLogger("spacy_partial_ner")


@dataclass(frozen=True)
class Engine:
    """Where the teachers run."""

    name: str = "local"
    n_process: int = 1
    address: str | None = None

    def __post_init__(self) -> None:
        if self.name not in ("local", "ray"):
            raise ValueError(f"--engine is local or ray, not {self.name!r}")
        if self.name == "local" and (self.n_process != 1 or self.address):
            raise ValueError("--n-process and --address need --engine ray")


class Panel:
    """The teachers of one run, loaded."""

    def __init__(self, teachers: Sequence[Teacher], settings: Settings, engine: Engine):
        self.teachers, self.settings, self.engine = teachers, settings, engine
        # On Ray the driver may have no GPU. It still loads them, to tell of a mistake in one line.
        here = replace(settings, gpu_id=-1) if engine.name == "ray" else settings
        self.labellers = [teacher.open(here) for teacher in teachers]

    def own_types(self) -> list[frozenset[str]]:
        return [labeller.types for labeller in self.labellers]

    def untaught_types(self) -> set[str]:
        """The types that a teacher knows and was told not to teach."""
        return {
            teacher.rename.get(label, label)
            for teacher, labeller in zip(self.teachers, self.labellers)
            for label in labeller.types
            if not teacher.label_of(label)
        }

    def donors(self) -> Iterator[Donor]:
        """Each spaCy pipeline among them, and each member of a merged one."""
        for teacher, labeller in zip(self.teachers, self.labellers):
            for member in getattr(labeller, "members", ()):
                name = f"{member.name} in {teacher.name}" if member.name else teacher.name
                yield Donor(name, member.relabelled(teacher.rename, teacher.types))

    def opinions(self, records: Sequence[Record], cache_folder: Path) -> list[list[Opinion]]:
        """For each record, what the teachers that have an opinion of it say."""
        answers = []
        for teacher, labeller in zip(self.teachers, self.labellers):
            opinions = teacher.ask(labeller, records, cache_folder, self._asker(teacher, labeller))
            counts = Counter(m.label for opinion in opinions if opinion for m in opinion.mentions)
            if not counts:
                raise InputError(teacher.name, "this teacher finds no entity to teach in the text")
            found = ", ".join(f"{label} {count:,}" for label, count in sorted(counts.items()))
            logger.info(f"{teacher.name}: {found}")
            answers.append(opinions)
        return [[opinion for opinion in by_teacher if opinion] for by_teacher in zip(*answers)]

    def _asker(self, teacher: Teacher, labeller: Labeller) -> Asker | None:
        if self.engine.name != "ray" or getattr(labeller, "only_looks_up", False):
            return None
        if is_path(teacher.source) and os.path.exists(teacher.source):
            teacher = replace(teacher, source=os.path.abspath(teacher.source))
        gpu_id, n_process, address = (
            self.settings.gpu_id,
            self.engine.n_process,
            self.engine.address,
        )
        # Ray shows each actor its own GPU, as device 0.
        opener = partial(teacher.open, replace(self.settings, gpu_id=min(gpu_id, 0)))
        return partial(
            ray_engine.map_on_ray, opener, n_process=n_process, address=address, gpu_id=gpu_id
        )
