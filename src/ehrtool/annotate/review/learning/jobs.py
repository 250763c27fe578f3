"""The work that needs torch. It runs in a worker process, which only reads the state."""

import shutil
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any

from ehrtool.annotate.align import sort_spans
from ehrtool.annotate.quality.active_learning import rank_texts
from ehrtool.annotate.quality.label_errors import find_label_errors, group_issues, partition_spans
from ehrtool.annotate.review.queues.label_issues import Correction
from ehrtool.annotate.review.rows import Spans
from ehrtool.annotate.review.state import ReviewState
from ehrtool.annotate.review.stored_records import apply_gold, read_stored_records
from ehrtool.corpora import Corpus, Schema
from ehrtool.models import (
    Device,
    TrainingRun,
    get_run_cache,
    load_trained_model,
    resolve_settings,
    train_cached,
)
from ehrtool.record import Record
from ehrtool.scoring import score

if TYPE_CHECKING:
    from ehrtool.models import Model

_IS_GOLD = "status IN ('finished', 'stored')"
TRAINING_TASKS = f"{_IS_GOLD} AND NOT is_blind AND split = 'train'"
_HELD_OUT_TASKS = f"{_IS_GOLD} AND (is_blind OR split = 'dev')"
# These bound the time of one round, however large the corpus.
_MAX_EPOCH_CHARACTERS = 400_000
_MAX_RANKED_TASKS = 1500
_MAX_CORRECTIONS = 200


@dataclass(frozen=True)
class ModelJobs:
    """Jobs on the review `state`, with `settings` and `device` as in `ReviewOptions`.

    `initial_model` is the directory of the user's trained model.
    """

    state: ReviewState
    schema: Schema
    settings: str
    device: str
    initial_model: Path | None

    def train_model(self, previous: Path | None) -> tuple[Path, dict[str, Any]]:
        """Train on all gold. Return the model that should suggest, and a learning curve point.

        The point's `f1` is on the dev split, or until there is one on the blind sample, and its
        `gain` is over the model `previous` on the same records. The initial model stays until a new
        one scores higher there.
        """
        workspace, device = self.state.workspace, Device.resolve(self.device)
        records = list(self._load_gold(TRAINING_TASKS).values())
        held_out = list(self._load_gold(_HELD_OUT_TASKS).values())
        epoch_length = min(sum(len(record.text) for record in records), _MAX_EPOCH_CHARACTERS)
        settings = resolve_settings(self.settings, device, workspace)
        run = TrainingRun(records, (), settings, 0, self.schema.nested, epoch_length)
        cache = get_run_cache(workspace) / f"review-{self.state.name}"
        cache.mkdir(exist_ok=True)
        model = train_cached(run, cache, device)

        def score_directory(directory: Path) -> float:
            other = load_trained_model(directory, workspace, device=device)
            return _score_model(other, held_out) or 0.0

        f1 = _score_model(model, held_out)
        has_baseline = previous and previous.parent == cache and previous.exists()
        gain = (
            f1 - score_directory(previous) if f1 is not None and previous and has_baseline else None
        )
        for path in cache.iterdir():
            if path != model.directory:
                shutil.rmtree(path) if path.is_dir() else path.unlink()
        point = {"records": len(records), "held_out": len(held_out), "f1": f1, "gain": gain}
        if self.initial_model and (f1 or 0) <= score_directory(self.initial_model):
            return self.initial_model, point
        return model.directory, point

    def rank_tasks(self, directory: Path) -> list[tuple[int, str, Spans]]:
        """Return open tasks by the uncertainty of the model in `directory`: id, text and spans."""
        clause = "is_available AND is_blind = 0 AND status = 'open' ORDER BY random() LIMIT ?"
        with self.state.transaction() as transaction:
            tasks = transaction.list_tasks(clause, _MAX_RANKED_TASKS)
        if not (texts := [task.text or "" for task in sorted(tasks, key=lambda task: task.id)]):
            return []
        task_ids = sorted(task.id for task in tasks)
        model = load_trained_model(directory, self.state.workspace, device=self.device)
        predictions = list(model.predict(texts))
        ranking = rank_texts(texts, predictions, len(texts))
        return [
            (
                task_ids[i],
                texts[i],
                tuple(s for s in predictions[i].spans if s.label in self.schema.labels),
            )
            for i in ranking
        ]

    def find_corrections(self) -> dict[int, Correction]:
        """Return the likeliest label errors of the training records, by task id."""
        records = self._load_gold(TRAINING_TASKS)
        task_ids = {record.id: task_id for task_id, record in records.items()}
        corpus = Corpus(self.state.name, 0, self.schema, tuple(records.values()))
        issues = find_label_errors(corpus, self.settings, self.state.workspace, device=self.device)
        corrections = {}
        # Below zero, the gold is likelier to be right than the model.
        likeliest = (issue for issue in issues[:_MAX_CORRECTIONS] if issue.score > 0)
        for record_id, group in group_issues(likeliest).items():
            undisputed, suggested = map(sort_spans, partition_spans(group))
            proposed = sort_spans(
                [*undisputed, *(span for issue in group for span in issue.proposed)]
            )
            gold = group[0].record.spans
            corrections[task_ids[record_id]] = Correction(gold, proposed, undisputed, suggested)
        return corrections

    def _load_gold(self, clause: str) -> dict[int, Record]:
        with self.state.transaction() as transaction:
            tasks = transaction.list_tasks(f"{clause} ORDER BY id")
        records = read_stored_records(self.state.workspace, tasks)
        return {
            task.id: apply_gold(task, record) for task, record in zip(tasks, records, strict=True)
        }


def _score_model(model: "Model", records: list[Record]) -> float | None:
    if not any(record.spans for record in records):
        return None
    return score((record.spans for record in records), model.tag(records)).f1
