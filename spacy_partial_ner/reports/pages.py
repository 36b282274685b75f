"""Self-contained HTML pages, in which users' text stays text."""

from collections.abc import Iterable, Sequence
from itertools import cycle
from pathlib import Path
from typing import Any

from jinja2 import Environment, FileSystemLoader
from markupsafe import Markup, escape
from spacy.displacy.render import EntityRenderer

from ..data.formats.records import Record
from ..files import replacing
from .tables import comparison_tables, inspection_tables

_COLOURS = [
    "#7aecec",
    "#feca74",
    "#bfeeb7",
    "#ff9561",
    "#c5b3fd",
    "#e4e7d2",
    "#ffeb80",
    "#f0d0ff",
    "#9cc9cc",
    "#ffb3c1",
]


def write_entity_page(records: Iterable[Record], path: Path) -> None:
    _write("entities.html", path, records=records)


def write_inspection_page(report: dict[str, Any], path: Path) -> None:
    from .charts import overlap_chart

    chart = overlap_chart(list(report["corpora"]), report["overlap"])
    _write("inspection.html", path, tables=inspection_tables(report), chart=chart)


def write_comparison_page(report: dict[str, Any], path: Path) -> None:
    from .charts import comparison_chart

    _write("comparison.html", path, report=report, tables=comparison_tables, chart=comparison_chart)


def _write(template: str, path: Path, **values: Any) -> None:
    renderer, colours = EntityRenderer(), cycle(_COLOURS)

    def highlighted(text: str, mentions: Iterable[Sequence[Any]]) -> Markup:
        # displaCy escapes the text, but not the labels.
        spans = [{"start": m[0], "end": m[1], "label": str(escape(m[2]))} for m in mentions]
        for span in spans:
            if span["label"].upper() not in renderer.colors:
                renderer.colors[span["label"].upper()] = next(colours)
        return Markup(renderer.render_ents(text, spans, None))

    renderer.colors = {}
    environment = Environment(loader=FileSystemLoader(Path(__file__).parent), autoescape=True)
    stream = environment.get_template(template).stream(highlighted=highlighted, **values)
    with replacing(path) as scratch:
        stream.dump(str(scratch), encoding="utf-8")
