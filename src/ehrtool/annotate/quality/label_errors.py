"""Likely label errors: gold spans that confident out-of-fold predictions contradict."""

from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from math import log
from pathlib import Path

import numpy as np

from ehrtool.annotate.align import group_overlapping_spans, project_spans
from ehrtool.annotate.yedda.batches import AnnotationBatch, create_tasks
from ehrtool.corpora import Corpus
from ehrtool.deid import Deidentifier
from ehrtool.errors import DataError
from ehrtool.models import (
    Card,
    Device,
    Prediction,
    TrainingRun,
    assign_folds,
    find_model,
    get_run_cache,
    resolve_settings,
    train_cached,
)
from ehrtool.progress import SILENT, Progress
from ehrtool.record import Kind, Record, Span, Split, flatten_spans
from ehrtool.scoring import Mistake, classify_mistakes
from ehrtool.text import TermMatcher
from ehrtool.workspace import Workspace

_FOLD_COUNT = 4
# A short schedule learns the annotators' conventions before it memorizes their errors.
_MAX_EPOCHS = 5
# Above these log odds, a model is more often ignorant of a rare term than right.
_MAX_LOG_ODDS = 6.0
_MIN_PROBABILITY = 1e-3
_SMOOTHING_COUNT = 0.5
_NO_LABEL = ""


@dataclass(frozen=True)
class LabelIssue:
    """In `[start, end)` of `record` the gold has `given`, where a model predicts `proposed`.

    `kind` is the annotator's presumed mistake. `score` is its log odds, valid only for ranking.
    """

    record: Record
    start: int
    end: int
    kind: Mistake
    given: tuple[Span, ...]
    proposed: tuple[Span, ...]
    score: float

    def describe_sides(self) -> list[str]:
        """Return the labels and offsets of `given` and of `proposed`, as two strings."""
        return [
            ", ".join(f"{span.label} [{span.start}, {span.end})" for span in spans) or "nothing"
            for spans in (self.given, self.proposed)
        ]

    def to_dict(self) -> dict[str, object]:
        """Return the issue with offsets, and without record text."""
        return {
            "record": self.record.id,
            "source": self.record.provenance.source,
            "start": self.start,
            "end": self.end,
            "kind": self.kind,
            "given": [{"start": s.start, "end": s.end, "label": s.label} for s in self.given],
            "proposed": [{"start": s.start, "end": s.end, "label": s.label} for s in self.proposed],
            "score": round(self.score, 2),
        }


def find_label_errors(
    corpus: Corpus,
    model: str,
    workspace: Workspace,
    progress: Progress = SILENT,
    device: str = "auto",
) -> list[LabelIssue]:
    """Return the likely errors in the gold of `corpus`'s train and dev splits, likeliest first.

    The test split is excluded: correcting it towards a model would inflate that model's score.

    Args:
        model: A preset, a TOML file, or a trained model, of which only the settings are used.
        device: auto, cpu, cuda or cuda:N.
    """
    gold = [r for r in corpus if r.provenance.kind is Kind.GOLD and r.split is not Split.TEST]
    resolved_device = Device.resolve(device)
    try:
        settings = Card.load(find_model(model, workspace)).settings
    except DataError:
        settings = resolve_settings(model, resolved_device, workspace)
    run = TrainingRun(gold, (), settings, nested=corpus.schema.nested)
    predictions = predict_out_of_fold(run, get_run_cache(workspace), resolved_device, progress)
    return rank_label_issues(list(predictions), nested=run.nested and settings.decoder == "span")


def predict_out_of_fold(
    run: TrainingRun, cache: Path, device: Device, progress: Progress = SILENT
) -> Iterator[tuple[Record, Prediction]]:
    """Yield each of `run`'s records with the prediction of a model that was trained without it.

    The folds' models are trained on `device`, and kept in `cache`.
    """
    assignments = list(zip(run.records, assign_folds(run.records, _FOLD_COUNT), strict=True))
    if len({fold for record, fold in assignments if record.spans}) < _FOLD_COUNT:
        message = f"too few records have entities to train {_FOLD_COUNT} folds."
        raise DataError(message, hint="Annotate more.")
    epochs = min(run.settings.epochs, _MAX_EPOCHS)
    settings = replace(run.settings, epochs=epochs, folds=1, min_confidence=0.0)
    for index in range(_FOLD_COUNT):
        held_out = [record for record, fold in assignments if fold == index]
        training = [record for record, fold in assignments if fold != index]
        fold_run = replace(run, records=training, settings=settings)
        model = train_cached(fold_run, cache, device, _FoldProgress(progress, index))
        yield from zip(held_out, model.predict(held_out), strict=True)


def rank_label_issues(
    predictions: Sequence[tuple[Record, Prediction]], nested: bool = False
) -> list[LabelIssue]:
    """Return where `predictions` contradict their records, by model log odds plus log prior ratio.

    Unless `nested` is set, only the outermost gold spans are compared.
    """
    priors = _MentionPriors(predictions)
    issues = (issue for pair in predictions for issue in _find_issues(*pair, priors, nested))
    return sorted(issues, key=lambda issue: -issue.score)


def write_review(
    issues: Iterable[LabelIssue],
    corpus: Corpus,
    directory: Path,
    workspace: Workspace,
    keep_text: bool = False,
) -> list[Path]:
    """Write the records of `corpus` that have `issues` to `directory`, and return the batch files.

    Each issue becomes a suggestion: the model's spans or, if it predicts none, the given ones.
    The text is de-identified unless `keep_text` is set.
    """
    by_id = group_issues(issues)
    records = [record_issues[0].record for record_issues in by_id.values()]
    tasks = list(create_tasks(corpus, records, Deidentifier(workspace), keep_text))
    for index, (stored, task) in enumerate(zip(records, tasks, strict=True)):
        undisputed, suggested = partition_spans(by_id[stored.id])
        texts = stored.text, task.record.text
        record = replace(task.record, spans=project_spans(undisputed, *texts))
        tasks[index] = replace(task, record=record, suggestions=project_spans(suggested, *texts))
    tasks = [replace(task, is_assisted=True) for task in tasks]
    batch = AnnotationBatch(tasks, corpus.schema, corpus.ref, is_review=True)
    return batch.write_files(directory, workspace)


def group_issues(issues: Iterable[LabelIssue]) -> dict[str, list[LabelIssue]]:
    """Return `issues` by record id, in their order."""
    by_id: dict[str, list[LabelIssue]] = {}
    for issue in issues:
        by_id.setdefault(issue.record.id, []).append(issue)
    return by_id


def partition_spans(issues: Sequence[LabelIssue]) -> tuple[set[Span], list[Span]]:
    """Return the gold spans of one record that its `issues` leave, and the spans to suggest."""
    undisputed = set(issues[0].record.spans).difference(*(issue.given for issue in issues))
    return undisputed, [span for issue in issues for span in issue.proposed or issue.given]


class _FoldProgress(Progress):
    def __init__(self, progress: Progress, fold_index: int) -> None:
        self._progress, self._task = progress, f"fold {fold_index + 1} of {_FOLD_COUNT}"

    def update(self, task: str, done: float, total: float | None = None, detail: str = "") -> None:
        self._progress.update(self._task, done, total, detail)


class _MentionPriors:
    """How often each mention occurs in the texts, has each label, and is left unlabelled."""

    def __init__(self, predictions: Sequence[tuple[Record, Prediction]]) -> None:
        self._counts = Counter((r.mention(s), s.label) for r, _ in predictions for s in r.spans)
        self._occurrences: Counter[str] = Counter()
        matcher = TermMatcher(r.mention(s) for r, p in predictions for s in (*r.spans, *p.spans))
        for record, _ in predictions:
            is_marked = np.zeros(len(record.text), np.bool_)
            for start, end in (*((s.start, s.end) for s in record.spans), *record.uncertain):
                is_marked[start:end] = True
            marked_before = [0, *np.cumsum(is_marked).tolist()]
            for index, start, end in matcher.find_matches(record.text):
                mention = matcher.terms[index]
                self._occurrences[mention] += 1
                self._counts[mention, _NO_LABEL] += marked_before[end] == marked_before[start]

    def estimate_prior(
        self, record: Record, present: Sequence[Span], absent: Sequence[Span], excluded_count: int
    ) -> float:
        """Return how often the rarest span of `present` has its label, less `excluded_count`.

        If `present` is empty, the choice is to leave `absent` unlabelled.
        """
        choices = [(record.mention(span), span.label) for span in present]
        choices = choices or [(record.mention(span), _NO_LABEL) for span in absent]
        counts = {choice: max(self._counts[choice] - excluded_count, 0) for choice in choices}
        return min((n + _SMOOTHING_COUNT) / self._occurrences[m] for (m, _), n in counts.items())


def _find_issues(
    record: Record, prediction: Prediction, priors: _MentionPriors, nested: bool
) -> Iterator[LabelIssue]:
    gold = set(record.spans if nested else flatten_spans(record.spans))
    for start, end, spans in group_overlapping_spans(gold.symmetric_difference(prediction.spans)):
        if any(left < end and start < right for left, right in record.uncertain):
            continue
        given = tuple(span for span in spans if span in gold)
        proposed = tuple(span for span in spans if span not in gold)
        odds = max(prediction.estimate_probability(proposed, given), _MIN_PROBABILITY)
        odds /= max(prediction.estimate_probability(given, proposed), _MIN_PROBABILITY)
        prior_ratio = priors.estimate_prior(record, proposed, given, excluded_count=0)
        prior_ratio /= priors.estimate_prior(record, given, proposed, excluded_count=1)
        kind = next(iter(classify_mistakes(proposed, given).values()))
        score = min(log(odds), _MAX_LOG_ODDS) + log(prior_ratio)
        yield LabelIssue(record, start, end, kind, given, proposed, score)
