"""Annotation: YEDDA batches, the browser review, validation, agreement and active learning."""

__lazy_modules__ = [
    "ehrtool.annotate.align",
    "ehrtool.annotate.exporting",
    "ehrtool.annotate.imports.options",
    "ehrtool.annotate.imports.validation",
    "ehrtool.annotate.imports.workflow",
    "ehrtool.annotate.quality.adjudication",
    "ehrtool.annotate.quality.agreement",
    "ehrtool.annotate.quality.label_errors",
    "ehrtool.annotate.review.erasing",
    "ehrtool.annotate.review.options",
    "ehrtool.annotate.review.queues.saving",
    "ehrtool.annotate.review.rows",
    "ehrtool.annotate.review.session",
    "ehrtool.annotate.review.state",
    "ehrtool.annotate.yedda.batches",
    "ehrtool.annotate.yedda.manifest",
    "ehrtool.annotate.yedda.markup",
]

from ehrtool.annotate.align import remove_whitespace
from ehrtool.annotate.exporting import export_yedda
from ehrtool.annotate.imports.options import ImportOptions
from ehrtool.annotate.imports.validation import validate_corpus
from ehrtool.annotate.imports.workflow import import_yedda
from ehrtool.annotate.quality.adjudication import write_adjudication
from ehrtool.annotate.quality.agreement import measure_agreement
from ehrtool.annotate.quality.label_errors import find_label_errors, write_review
from ehrtool.annotate.review.erasing import erase_review_tasks
from ehrtool.annotate.review.options import ReviewOptions
from ehrtool.annotate.review.queues.saving import (
    AnnotationEdit,
    ConflictError,
    MissingAnnotationError,
)
from ehrtool.annotate.review.rows import LEAD, AnnotationStatus, Queue
from ehrtool.annotate.review.session import ReviewSession, open_review
from ehrtool.annotate.review.state import ReviewState
from ehrtool.annotate.yedda.batches import CONFIG_FILE, check_batch_directory, hash_origin
from ehrtool.annotate.yedda.manifest import load_saved_manifests
from ehrtool.annotate.yedda.markup import parse_markup, render_markup

__all__ = [
    "CONFIG_FILE",
    "LEAD",
    "AnnotationEdit",
    "AnnotationStatus",
    "ConflictError",
    "ImportOptions",
    "MissingAnnotationError",
    "Queue",
    "ReviewOptions",
    "ReviewSession",
    "ReviewState",
    "check_batch_directory",
    "erase_review_tasks",
    "export_yedda",
    "find_label_errors",
    "hash_origin",
    "import_yedda",
    "load_saved_manifests",
    "measure_agreement",
    "open_review",
    "parse_markup",
    "remove_whitespace",
    "render_markup",
    "validate_corpus",
    "write_adjudication",
    "write_review",
]
