"""De-identification of Chinese clinical text. The recognizers load on first use."""

__lazy_modules__ = [
    "ehrtool.deid.copies",
    "ehrtool.deid.detection",
    "ehrtool.deid.files",
    "ehrtool.deid.surrogates",
    "ehrtool.deid.tagger.network",
    "ehrtool.deid.tagger.training",
    "ehrtool.deid.words",
]

from ehrtool.deid.copies import write_deidentified_copy
from ehrtool.deid.deidentifier import Deidentifier
from ehrtool.deid.detection import find_identifiers
from ehrtool.deid.files import FileOptions, deidentify_files
from ehrtool.deid.surrogates import PLACEHOLDERS
from ehrtool.deid.tagger.network import TAGGER_FILE
from ehrtool.deid.tagger.training import train_tagger
from ehrtool.deid.term_lists import find_listed_names, read_terms
from ehrtool.deid.words import is_plausible_name

__all__ = [
    "PLACEHOLDERS",
    "TAGGER_FILE",
    "Deidentifier",
    "FileOptions",
    "deidentify_files",
    "find_identifiers",
    "find_listed_names",
    "is_plausible_name",
    "read_terms",
    "train_tagger",
    "write_deidentified_copy",
]
