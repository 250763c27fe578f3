"""A review's state: one private SQLite file for each corpus."""

import json
import os
import sqlite3
import threading
import time
from collections.abc import Iterator
from contextlib import closing, contextmanager, nullcontext
from pathlib import Path
from typing import Any

from ehrtool.annotate.review.rows import Annotation, Task, parse_spans, serialize_spans
from ehrtool.errors import DataError
from ehrtool.io import check_format_version, ignore_in_git
from ehrtool.workspace import Workspace

_FORMAT_VERSION = 1
_DIRECTORY = ".review"
_SUFFIX = ".sqlite"
_LOCK_TIMEOUT_SECONDS = 120
_SPAN_COLUMNS = {"stored", "identifiers", "prior", "predicted", "gold", "spans", "suggestions"}
_JSON_COLUMNS = {"edits", "context"}
_TABLES = {Task: "tasks", Annotation: "annotations"}
# AUTOINCREMENT, as a page's unsaved edit must never reach a later row with the same id.
_SCHEMA = f"""BEGIN;
CREATE TABLE settings (key TEXT PRIMARY KEY, value TEXT);
CREATE TABLE tasks (
    id INTEGER PRIMARY KEY AUTOINCREMENT, record_id TEXT, digest TEXT, origin TEXT, patient TEXT,
    row_id INTEGER, split TEXT, is_deidentified INTEGER, stored TEXT, status TEXT,
    priority INTEGER, is_blind INTEGER, is_available INTEGER, is_committed INTEGER,
    copy_count INTEGER, identifiers TEXT, edits TEXT, text TEXT, prior TEXT, predicted TEXT,
    gold TEXT);
CREATE INDEX available_tasks ON tasks (is_blind, priority) WHERE is_available;
CREATE INDEX unprepared_tasks ON tasks (status, is_blind, priority) WHERE text IS NULL;
CREATE INDEX tasks_by_status ON tasks (status, is_blind, split, is_committed);
CREATE INDEX tasks_by_patient ON tasks (patient);
CREATE TABLE annotations (
    id INTEGER PRIMARY KEY AUTOINCREMENT, task_id INTEGER REFERENCES tasks ON DELETE CASCADE,
    queue TEXT, user TEXT, spans TEXT, suggestions TEXT, status TEXT, note TEXT, context TEXT,
    is_assisted INTEGER, revision INTEGER, writer TEXT, sequence INTEGER, time REAL,
    UNIQUE (task_id, queue, user));
CREATE INDEX annotations_by_status ON annotations (queue, status, user);
CREATE INDEX annotations_by_user ON annotations (queue, user);
PRAGMA user_version = {_FORMAT_VERSION};
COMMIT;"""


class StateTransaction:
    """A consistent view of the state. A `clause` is the SQL after WHERE, with `values` bound."""

    def __init__(self, database: sqlite3.Connection) -> None:
        self._database = database

    def execute(self, statement: str, *values: object) -> list[Any]:
        """Run `statement`, and return its rows."""
        return self._database.execute(statement, values).fetchall()

    def count_rows(self, table: str, clause: str, *values: object) -> int:
        """Return how many rows of `table` match `clause`."""
        return int(self.execute(f"SELECT count(*) FROM {table} WHERE {clause}", *values)[0][0])

    def list_tasks(self, clause: str, *values: object) -> list[Task]:
        """Return the tasks that match `clause`."""
        return [Task(**row) for row in self._select_rows("tasks", clause, values)]

    def get_task(self, task_id: int) -> Task:
        """Return the task `task_id`, which must exist."""
        return self.list_tasks("id = ?", task_id)[0]

    def list_annotations(self, clause: str, *values: object) -> list[Annotation]:
        """Return the annotations that match `clause`."""
        return [Annotation(**row) for row in self._select_rows("annotations", clause, values)]

    def insert_row[Row: (Task, Annotation)](self, row: Row) -> Row:
        """Store `row` under a new id, and return it."""
        if isinstance(row, Annotation):
            row.time = time.time()
        columns = {name: value for name, value in vars(row).items() if name != "id"}
        names, slots = ", ".join(columns), ", ".join("?" * len(columns))
        statement = f"INSERT INTO {_TABLES[type(row)]} ({names}) VALUES ({slots})"
        row.id = self._database.execute(statement, _encode_columns(columns)).lastrowid or 0
        return row

    def update_row(self, row: Task | Annotation, **changes: Any) -> None:
        """Apply `changes` to `row` and to its stored copy. An annotation gets a new revision."""
        if not (changes := {k: v for k, v in changes.items() if getattr(row, k) != v}):
            return
        if isinstance(row, Annotation):
            changes |= {"revision": row.revision + 1, "time": time.time()}
            if not changes.keys() & {"writer", "sequence"}:
                changes["writer"] = ""
        vars(row).update(changes)
        assignments = ", ".join(f"{name} = ?" for name in changes)
        statement = f"UPDATE {_TABLES[type(row)]} SET {assignments} WHERE id = ?"
        self.execute(statement, *_encode_columns(changes), row.id)

    def invalidate_annotation(self, row: Annotation) -> None:
        """Give `row` a new revision, so that every page that has it open must load it again."""
        self.update_row(row, revision=row.revision + 1)

    def delete_row(self, row: Task | Annotation) -> None:
        """Delete `row`; a task with its annotations."""
        self.execute(f"DELETE FROM {_TABLES[type(row)]} WHERE id = ?", row.id)

    def get_setting(self, key: str, default: Any = None) -> Any:
        """Return the JSON value stored under `key`, or `default`."""
        rows = self.execute("SELECT value FROM settings WHERE key = ?", key)
        return json.loads(rows[0][0]) if rows else default

    def set_setting(self, key: str, value: object) -> None:
        """Store the JSON `value` under `key`."""
        self.execute("INSERT OR REPLACE INTO settings VALUES (?, ?)", key, json.dumps(value))

    def _select_rows(
        self, table: str, clause: str, values: tuple[object, ...]
    ) -> Iterator[dict[str, Any]]:
        cursor = self._database.execute(f"SELECT * FROM {table} WHERE {clause}", values)
        names = [column[0] for column in cursor.description]
        for row in cursor:
            yield dict(zip(names, map(_decode_value, names, row), strict=True))


class ReviewState:
    """The state of the review of the corpus `name` in `workspace`. Threads may share it."""

    def __init__(self, workspace: Workspace, name: str) -> None:
        self.workspace, self.name = workspace, name
        self.path = workspace.annotate / _DIRECTORY / f"{name}{_SUFFIX}"
        # SQLite's own busy handler sleeps, which would add to every request's latency.
        self._write_lock = threading.Lock()

    def __reduce__(self) -> tuple[object, ...]:
        return ReviewState, (self.workspace, self.name)

    @contextmanager
    def keep_open(self) -> Iterator[None]:
        """Create the file if need be, and hold a connection, so that its log is not rewritten."""
        ignore_in_git(self.path.parent)
        if not self.path.exists():
            self.path.touch(mode=0o600)
        with self._connect() as database:
            database.execute("PRAGMA journal_mode = WAL")
            if not database.execute("PRAGMA user_version").fetchone()[0]:
                database.executescript(_SCHEMA)
            yield

    @contextmanager
    def transaction(self, write: bool = False) -> Iterator[StateTransaction]:
        """Yield an atomic transaction. If it may `write`, it is on disk when the block ends."""
        with self._connect() as database:
            with self._write_lock if write else nullcontext():
                database.execute("BEGIN IMMEDIATE" if write else "BEGIN")
                try:
                    yield StateTransaction(database)
                    database.commit()
                finally:
                    database.rollback()
            # As `synchronous = FULL` would, but outside the lock, so that writers share a flush.
            if database.total_changes and (log := Path(f"{self.path}-wal")).exists():
                with log.open("r+b") as file:
                    getattr(os, "fdatasync", os.fsync)(file.fileno())

    def compact_file(self) -> None:
        """Rebuild the file and empty its log, so that no unused byte holds deleted text."""
        with self._connect() as database:
            database.execute("VACUUM")
            database.execute("PRAGMA wal_checkpoint(TRUNCATE)")

    @contextmanager
    def _connect(self) -> Iterator[sqlite3.Connection]:
        try:
            connection = sqlite3.connect(
                self.path, timeout=_LOCK_TIMEOUT_SECONDS, isolation_level=None
            )
            with closing(connection) as database:
                for pragma in "synchronous = NORMAL", "foreign_keys = ON", "secure_delete = ON":
                    database.execute(f"PRAGMA {pragma}")
                (format_version,) = database.execute("PRAGMA user_version").fetchone()
                check_format_version(self.path, format_version, _FORMAT_VERSION)
                yield database
        except sqlite3.DatabaseError as error:
            hint = "Check free space and write permission; if it is damaged, restore a backup."
            raise DataError(f"{error}.", path=self.path, hint=hint) from error


def list_review_states(workspace: Workspace) -> list[ReviewState]:
    """Return the state of every review in `workspace`."""
    paths = sorted((workspace.annotate / _DIRECTORY).glob(f"*{_SUFFIX}"))
    return [ReviewState(workspace, path.name.removesuffix(_SUFFIX)) for path in paths]


def _encode_columns(columns: dict[str, Any]) -> list[Any]:
    def encode_value(name: str, value: Any) -> Any:
        if value is None or (name not in _SPAN_COLUMNS and name not in _JSON_COLUMNS):
            return value
        return json.dumps(serialize_spans(value) if name in _SPAN_COLUMNS else value)

    return list(map(encode_value, columns, columns.values()))


def _decode_value(name: str, value: Any) -> Any:
    if value is not None and name in _SPAN_COLUMNS:
        return parse_spans(json.loads(value))
    return json.loads(value) if value is not None and name in _JSON_COLUMNS else value
