"""`compact`: a trained model, saved again with a reduced copy of its word vectors."""

from ..files import PathLike
from ..pipeline.compaction import with_compact_vectors
from ..pipeline.pipelines import Pipeline, load_pipeline, saved_path
from .output import claimed, save_model


def compact(model: Pipeline, output: PathLike) -> None:
    """Save a model whose encoder holds its word vectors itself, at 3 bits a value.

    Args:
        model: One of our pipelines that was trained with vectors. A loaded one is left as it is.
        output: The folder that gets `model-best`.

    Raises:
        InputError: `model` cannot be loaded, or the output would harm it or is in use.
        ValueError: It has no vectors, or another component reads them too.
    """
    with claimed(output, saved_path(model)):
        save_model(with_compact_vectors(load_pipeline(model)), output)
