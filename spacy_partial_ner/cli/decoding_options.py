"""The options that say how a pipeline decodes."""

from typing import TYPE_CHECKING, Annotated

from typer import Option

from .options import GpuId, names, number, numbers

if TYPE_CHECKING:
    from ..pipeline.pipelines import Decoding


def decoding_options(
    threshold: Annotated[
        list[str] | None,
        Option(metavar="[TYPE=]P", help="Keep spans likelier than P, in place of the best path."),
    ] = None,
    labels: Annotated[str | None, Option(metavar="A,B", help="Give only these types.")] = None,
    context: Annotated[
        bool | None,
        Option(help="Read each document as a whole [default: as the model was saved]."),
    ] = None,
    gpu_id: GpuId = -1,
) -> "Decoding":
    chosen = None if labels is None else names(labels)
    floors: float | dict[str, float] | None
    if threshold and len(threshold) == 1 and "=" not in threshold[0]:
        floors = number("--threshold", threshold[0])
    else:
        floors = numbers("--threshold", threshold) or None
    from ..pipeline.pipelines import Decoding

    return Decoding(floors, chosen, gpu_id, context)


Decode = Annotated["Decoding", decoding_options]
