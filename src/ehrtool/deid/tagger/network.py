"""The tagger's file, its forward pass and its decoding. `CompactNetwork` trains its weights."""

import io
import zipfile
import zlib
from bisect import bisect_right
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import fields
from functools import cache, lru_cache
from itertools import accumulate, pairwise
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray
from threadpoolctl import ThreadpoolController

from ehrtool.deid.lexicon import DATA_DIRECTORY
from ehrtool.deid.tagger.features import MAX_WORD_CHARACTERS, Vocabulary, to_code_points
from ehrtool.errors import DataError
from ehrtool.io import check_format_version
from ehrtool.record import Span

KINDS = (
    "name",
    "address",
    "hospital",
    "employer",
    "date",
    "record_no",
    "phone",
    "account",
    "email",
    "url",
    "age_over_89",
)
"""Tag 0 is outside any identifier. Tags `2k + 1` and `2k + 2` begin and continue `KINDS[k]`."""

TAGGER_FILE = "tagger.npz"

_FORMAT_VERSION = 1
_WEIGHT_NAMES = ("embeddings", "dilations", "kernels", "biases", "output_kernel", "output_bias")
_CORE_PROBABILITY, _MIN_PROBABILITY = 0.15, 0.01
# It separates the texts of a batch. Its states are zero, as they are beyond the end of a text.
_PADDING = "\0"
_WINDOW_CHARACTERS = 1024


class Tagger:
    """Scores the characters of a text, with a `vocabulary` and the arrays `weights`."""

    def __init__(self, vocabulary: Vocabulary, weights: Mapping[str, NDArray[Any]]) -> None:
        self.vocabulary, self.weights = vocabulary, weights
        arrays = {name: array.astype(np.float32, order="C") for name, array in weights.items()}
        self._embeddings = arrays["embeddings"]
        self._dilations: list[int] = weights["dilations"].tolist()
        self._kernels, self._biases = arrays["kernels"], arrays["biases"]
        self._output_kernel = arrays["output_kernel"].T.copy()
        self._output_bias = arrays["output_bias"][:, None]
        self._context_characters = sum(self._dilations) + MAX_WORD_CHARACTERS

    def to_bytes(self) -> bytes:
        """Return the content of a file that `parse_tagger` reads."""
        arrays: dict[str, Any] = {
            field.name: getattr(self.vocabulary, field.name) for field in fields(Vocabulary)
        }
        buffer = io.BytesIO()
        np.savez_compressed(
            buffer, allow_pickle=False, format=_FORMAT_VERSION, **(arrays | {**self.weights})
        )
        return buffer.getvalue()

    def compute_probabilities(self, text: str) -> NDArray[np.float32]:
        """Return the probability [tags, N] of each tag at each character of folded `text`."""
        context, windows = self._context_characters, []
        # The matrices are too small for threads to help, and idle BLAS threads spin.
        with _get_blas_controller().limit(limits=1):
            for start in range(0, len(text), _WINDOW_CHARACTERS):
                offset = min(start, context)
                window = text[start - offset : start + _WINDOW_CHARACTERS + context]
                windows.append(self._run_network(window)[:, offset : offset + _WINDOW_CHARACTERS])
        return np.concatenate(windows, axis=1)

    def find_spans(self, texts: Sequence[str], *, with_unlikely: bool) -> list[list[Span]]:
        """Return the identifiers in each of the folded `texts`, with their mean probabilities.

        `with_unlikely` adds each wider span that has less likely characters, with the highest
        probability among those.
        """
        gap = _PADDING * max(self._dilations)
        spans: list[list[Span]] = [[] for _ in texts]
        if any(texts):
            offsets = [0, *accumulate(len(text) + len(gap) for text in texts)]
            probabilities = self.compute_probabilities(gap.join(texts))
            for start, end, kind, score in _decode_spans(probabilities, with_unlikely):
                offset = offsets[index := bisect_right(offsets, start) - 1]
                spans[index].append(Span(start - offset, end - offset, kind, score))
        return spans

    def _run_network(self, text: str) -> NDArray[np.float32]:
        if len(text) > _WINDOW_CHARACTERS and text.isdecimal():
            # A long run of digits is left to the rules.
            return np.eye(len(self._output_bias), 1, dtype=np.float32).repeat(len(text), axis=1)
        rows = self.vocabulary.compute_rows(text)
        states = self._embeddings.take(rows[0], axis=0)
        for word_rows in rows[1:]:
            states += self._embeddings.take(word_rows, axis=0)
        zeros = np.zeros_like(states)  # Faster in `np.maximum` than a scalar.
        (padding,) = (to_code_points(text) == ord(_PADDING)).nonzero()
        for dilation, kernel, bias in zip(
            self._dilations, self._kernels, self._biases, strict=True
        ):
            states[padding] = 0
            hidden = states @ kernel[1]
            hidden[dilation:] += states[:-dilation] @ kernel[0]
            hidden[:-dilation] += states[dilation:] @ kernel[2]
            hidden += bias
            states += np.maximum(hidden, zeros, out=hidden)
        logits = self._output_kernel @ states.T + self._output_bias
        logits[1:, padding] = -np.inf
        weights: NDArray[np.float32] = np.exp(logits - logits.max(axis=0))
        weights /= weights.sum(axis=0)
        return weights


def _decode_spans(
    probabilities: NDArray[np.float32], with_unlikely: bool
) -> Iterator[tuple[int, int, str, float]]:
    """Yield the start, end, kind and probability of each span, as `find_spans` defines them."""
    inside = 1 - probabilities[0]
    is_core = inside > _CORE_PROBABILITY
    for start, end in _find_runs(is_core):
        tags, scores = probabilities[1:, start:end], inside[start:end].tolist()
        beginnings = tags[::2].sum(axis=0).tolist()
        cuts = [
            0,
            *(
                i
                for i in range(1, len(scores))
                if 2 * beginnings[i] > scores[i] and _may_cut(tags, i)
            ),
        ]
        for i, j in pairwise([*cuts, len(scores)]):
            yield start + i, start + j, _vote_kind(tags[:, i:j]), sum(scores[i:j]) / (j - i)
    for start, end in _find_runs(inside > _MIN_PROBABILITY) if with_unlikely else ():
        if score := float((inside[start:end] * ~is_core[start:end]).max()):
            yield start, end, _vote_kind(probabilities[1:, start:end]), score


def _may_cut(tags: NDArray[np.float32], index: int) -> bool:
    """Return whether two spans may meet at `index`. Of one kind, only names stay separate."""
    kind = _vote_kind(tags[:, index : index + 1])
    return kind == "name" or kind != _vote_kind(tags[:, index - 1 : index])


def _find_runs(mask: NDArray[np.bool_]) -> list[list[int]]:
    """Return the start and end of each run of true values in `mask`."""
    padded = np.zeros(len(mask) + 2, np.bool_)
    padded[1:-1] = mask
    runs: list[list[int]] = (padded[1:] != padded[:-1]).nonzero()[0].reshape(-1, 2).tolist()
    return runs


def _vote_kind(tags: NDArray[np.float32]) -> str:
    return KINDS[int(tags.reshape(len(KINDS), -1).sum(axis=1).argmax())]


@cache
def _get_blas_controller() -> Any:
    return ThreadpoolController().select(user_api="blas")


@lru_cache(maxsize=2)
def parse_tagger(content: bytes, path: Path) -> Tagger:
    """Return the tagger in `content`. Raise `DataError`, naming `path`, if it is damaged."""
    try:
        with np.load(io.BytesIO(content)) as arrays:
            check_format_version(path, int(arrays["format"]), _FORMAT_VERSION)
            vocabulary = Vocabulary(*(arrays[field.name] for field in fields(Vocabulary)))
            return Tagger(vocabulary, {name: arrays[name] for name in _WEIGHT_NAMES})
    except (zipfile.BadZipFile, zlib.error, ValueError, KeyError, TypeError, EOFError, OSError):
        hint = "Restore it, train it again, or delete it to use the bundled tagger."
        raise DataError("the tagger's file is damaged.", path=path, hint=hint) from None


@cache
def load_bundled_tagger() -> Tagger:
    """Return the tagger that ships in the package."""
    path = DATA_DIRECTORY / TAGGER_FILE
    return parse_tagger(path.read_bytes(), path)
