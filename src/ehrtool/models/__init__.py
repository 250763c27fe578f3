"""Taggers: settings, training and inference. torch loads only when a network is first needed."""

__lazy_modules__ = [
    "ehrtool.models.compact",
    "ehrtool.models.inspection",
    "ehrtool.models.model",
    "ehrtool.models.remote",
    "ehrtool.models.runtime.jit",
]

from ehrtool.models.card import Card, EvaluationPoint
from ehrtool.models.catalog import (
    find_model,
    find_tagger,
    get_run_cache,
    list_model_directories,
    load_model,
    load_trained_model,
    read_training_corpus,
    resolve_settings,
    validate_model_name,
)
from ehrtool.models.compact import CompactNetwork, CompactSettings
from ehrtool.models.contamination import find_seen_ids, find_teacher_seen_ids
from ehrtool.models.data.features import SegmentationCache
from ehrtool.models.data.folds import assign_folds
from ehrtool.models.data.mentions import group_mentions_by_label, replace_mentions
from ehrtool.models.data.windows import split_windows
from ehrtool.models.encoder_card import EncoderCard, read_encoder_card
from ehrtool.models.ensemble import combine_models
from ehrtool.models.evaluation import evaluate_model
from ehrtool.models.inspection import compute_attention
from ehrtool.models.model import Model
from ehrtool.models.prediction import Prediction
from ehrtool.models.remote import RemoteModel
from ehrtool.models.runtime.device import Device, count_runs_per_gpu, list_gpus
from ehrtool.models.runtime.jit import Array, compile_kernel
from ehrtool.models.settings import PRETRAINING_SETTINGS, Settings, load_settings
from ehrtool.models.term_list import TermList
from ehrtool.models.training.estimates import estimate_seconds
from ehrtool.models.training.run import TrainingRun
from ehrtool.models.training.workflow import (
    check_encoder,
    plan_run,
    train_cached,
    train_encoder,
    train_model,
)

__all__ = [
    "PRETRAINING_SETTINGS",
    "Array",
    "Card",
    "CompactNetwork",
    "CompactSettings",
    "Device",
    "EncoderCard",
    "EvaluationPoint",
    "Model",
    "Prediction",
    "RemoteModel",
    "SegmentationCache",
    "Settings",
    "TermList",
    "TrainingRun",
    "assign_folds",
    "check_encoder",
    "combine_models",
    "compile_kernel",
    "compute_attention",
    "count_runs_per_gpu",
    "estimate_seconds",
    "evaluate_model",
    "find_model",
    "find_seen_ids",
    "find_tagger",
    "find_teacher_seen_ids",
    "get_run_cache",
    "group_mentions_by_label",
    "list_gpus",
    "list_model_directories",
    "load_model",
    "load_settings",
    "load_trained_model",
    "plan_run",
    "read_encoder_card",
    "read_training_corpus",
    "replace_mentions",
    "resolve_settings",
    "split_windows",
    "train_cached",
    "train_encoder",
    "train_model",
    "validate_model_name",
]
