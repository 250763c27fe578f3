"""The options of a review."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from ehrtool.annotate.yedda.batches import DEFAULT_SHARED_FRACTION
from ehrtool.errors import UsageError


@dataclass(frozen=True, kw_only=True)
class ReviewOptions:
    """Who annotates, with which labels and suggestions.

    Attributes:
        annotators: Who gets a link; by default the annotators of the last run.
        labels: Labels to offer in addition to those of the corpus, `model` and `lexicon`.
        model: A trained model, which suggests spans until a retrained one scores higher.
        lexicon: A term list.
        settings: The preset or TOML file to retrain; by default fast, or fast-span if spans nest.
        overlap: The fraction of records that two annotators receive.
        device: auto, cpu, cuda or cuda:N.
    """

    annotators: Sequence[str] = ()
    labels: Sequence[str] = ()
    model: str | Path | None = None
    lexicon: Path | None = None
    settings: str | Path | None = None
    overlap: float = DEFAULT_SHARED_FRACTION
    device: str = "auto"

    def __post_init__(self) -> None:
        if not 0 <= self.overlap <= 1:
            raise UsageError(f"`overlap=` must be from 0 to 1, got {self.overlap}.")
