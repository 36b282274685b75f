"""What a spaCy user would do without this package."""

from pathlib import Path
from typing import Any

import spacy
import typer

app = typer.Typer()


@app.command()
def ruler(names: Path, output: Path) -> None:
    """A pipeline that only matches a table of types and names, whatever their letter case."""
    nlp = spacy.blank("en")
    pipe: Any = nlp.add_pipe("entity_ruler", config={"phrase_matcher_attr": "LOWER"})
    rows = (line.split("\t") for line in names.read_text("utf-8").splitlines())
    pipe.add_patterns([{"label": label, "pattern": name} for label, name in rows])
    output.parent.mkdir(parents=True, exist_ok=True)
    nlp.to_disk(output)


@app.command()
def chain(first: Path, second: Path, output: Path) -> None:
    """Two taggers in one pipeline, where the first wins an overlap."""
    nlp = spacy.load(first / "model-best")
    nlp.add_pipe("unified_ner", name="second", source=spacy.load(second / "model-best"))
    nlp.to_disk(output)


if __name__ == "__main__":
    app()
