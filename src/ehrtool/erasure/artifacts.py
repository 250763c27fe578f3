"""The files outside the store that were made from erased records. They are listed, not deleted."""

__lazy_modules__ = ["numpy"]

from collections.abc import Collection, Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from ehrtool.annotate import load_saved_manifests
from ehrtool.corpora import Lineage, fingerprint_passages
from ehrtool.deid import TAGGER_FILE, find_listed_names
from ehrtool.errors import EhrtoolError
from ehrtool.models import list_model_directories, read_training_corpus
from ehrtool.text import fingerprint_text
from ehrtool.workspace import Workspace

# A lineage has an edited copy of a text if it has this many of its distinctive fingerprints.
_MIN_SEEN_SHARE = 0.5
_MIN_SEEN_FINGERPRINTS = 3


@dataclass(frozen=True)
class Artifact:
    """A file or directory, its `kind`, and the `reason` that it is listed."""

    kind: str
    name: str
    reason: str


def find_model_artifacts(
    texts: Collection[str],
    other_texts: Iterable[str],
    dev_refs: Collection[str],
    workspace: Workspace,
) -> Iterator[Artifact]:
    """Yield the models, encoders and cached runs of `workspace` that learned from `texts`.

    Args:
        other_texts: The texts that stay in the store. A passage that they have is no evidence.
        dev_refs: The versions that have one of `texts` in their dev split.
    """
    if not (directories := list_model_directories(workspace)):
        return
    text_hashes = {fingerprint_text(text) for text in texts if text}
    passages = [fingerprint_passages([text]) for text in texts]
    shared = np.intersect1d(fingerprint_passages(texts), fingerprint_passages(other_texts))
    passages = [np.setdiff1d(fingerprints, shared) for fingerprints in passages]
    all_passages = fingerprint_passages(texts)

    def find_reason(directory: Path) -> str:
        lineage = Lineage.load(directory)
        seen = lineage.passages[np.isin(lineage.passages, all_passages)]
        if text_hashes & lineage.texts or any(
            np.isin(p, seen).sum() >= max(_MIN_SEEN_FINGERPRINTS, _MIN_SEEN_SHARE * len(p))
            for p in passages
        ):
            return "trained on it"
        return "tuned on it as dev" if read_training_corpus(directory) in dev_refs else ""

    for directory, kind in directories.items():
        try:
            reason = find_reason(directory)
        except (EhrtoolError, OSError):
            reason = "not checked: unfinished or unreadable"
        if reason:
            yield Artifact(kind, directory.relative_to(workspace.root).as_posix(), reason)


def find_deid_artifacts(texts: Iterable[str], workspace: Workspace) -> Iterator[Artifact]:
    """Yield the name list of `workspace` if it has a name from `texts`, and any trained tagger."""
    try:
        if name_count := len(find_listed_names(texts, workspace)):
            yield Artifact("list", "deid/names.txt", f"has {name_count} of the names in it")
    except (EhrtoolError, OSError) as error:
        yield Artifact("list", "deid/names.txt", f"not checked: {error}")
    if (workspace.deid / TAGGER_FILE).exists():
        reason = "not checked: it has no record of its training notes"
        yield Artifact("tagger", f"deid/{TAGGER_FILE}", reason)


def find_batch_artifacts(
    origins: Collection[str], patients: Collection[str], workspace: Workspace
) -> Iterator[Artifact]:
    """Yield each exported batch file with a text of `origins` or a pseudonym of `patients`."""
    try:
        manifests = load_saved_manifests(workspace)
    except (EhrtoolError, OSError) as error:
        yield Artifact("batch", "annotate/.sent", f"not checked: {error}")
        return
    for manifest in manifests:
        for name in manifest.files:
            if any(
                e.origin in origins or e.patient in patients for e in manifest.list_entries(name)
            ):
                yield Artifact("batch", name, f"exported from {manifest.corpus} at {manifest.time}")
