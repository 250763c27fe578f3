"""What is known about single characters: their use in names, and BERT's embeddings."""

import ast
import math
import re
from collections import Counter
from pathlib import Path

import numpy as np
import torch
from transformers import AutoModelForMaskedLM, AutoTokenizer

from deid_tagger.notes import NAMES
from deid_tagger.sources import Entry
from ehrtool.deid.lexicon import NAME_CHARACTERS

BERT_MODEL = "google-bert/bert-base-chinese"
# A surname is common if it is that of more than this fraction of people.
COMMON_SURNAME_SHARE = 0.002
COMPONENT_COUNT = 256


def read_surname_shares(source_directory: Path) -> dict[str, float]:
    """Return the share of the population that has each surname, from Faker."""
    module = source_directory / "faker/providers/person/zh_CN/__init__.py"
    table = next(
        node.value.args[0]
        for node in ast.walk(ast.parse(module.read_bytes()))
        if isinstance(node, ast.Assign) and getattr(node.targets[0], "id", "") == "last_names"
    )
    shares = dict(ast.literal_eval(table))
    total = sum(shares.values())
    return {surname: share / total for surname, share in shares.items()}


def predict_given_characters(shares: dict[str, float]) -> dict[str, float]:
    """Return BERT's probability of each character in a given name.

    The dictionary's names are mostly historical, so they represent modern ones poorly.
    """
    tokenizer = AutoTokenizer.from_pretrained(BERT_MODEL)
    model = AutoModelForMaskedLM.from_pretrained(BERT_MODEL)
    surnames = sorted(shares, key=shares.__getitem__, reverse=True)[:20]
    templates = ("记者{}报道。", "村民{}说。", "学生：{}，女。")
    masks = ("[MASK]", "[MASK][MASK]")
    prompts = [template.format(s + m) for template in templates for s in surnames for m in masks]
    batch = tokenizer(prompts, return_tensors="pt", padding=True)
    with torch.no_grad():
        logits = model(**batch).logits[batch["input_ids"] == tokenizer.mask_token_id]
    probabilities = logits.softmax(-1).mean(0).tolist()
    tokens = tokenizer.convert_ids_to_tokens(range(len(probabilities)))
    pairs = zip(tokens, probabilities, strict=True)
    return {c: p for c, p in pairs if re.fullmatch("[一-鿿]", c) and c != "某" and p > 3e-6}


def compute_character_scores(
    entries: list[Entry], shares: dict[str, float]
) -> dict[str, tuple[float, float]]:
    """Return the log probability of each character as a surname, and in a given name."""
    names = [word for word, _, tag in entries if tag.startswith("nr") and len(word) == 3]
    usual, never = frozenset("".join(NAMES["given"])), NAME_CHARACTERS["never"]
    given_counts = Counter(
        c for name in names if shares.get(name[0], 0) > COMMON_SURNAME_SHARE for c in name[1:]
    )
    surname_counts = Counter(name[0] for name in names if {*name[1:]} <= usual)
    surnames = {*"".join(NAMES["surnames"])} | {s for s in shares if len(s) == 1}
    modern = predict_given_characters(shares)
    # No list of surnames is complete, and a character that is in no word occurs only in names.
    in_words = {c for word, _, tag in entries if len(word) > 1 and tag[:2] != "nr" for c in word}
    name_only = {word for word, *_ in entries if len(word) == 1} - in_words - usual - surnames
    name_only = {c for c in name_only if len(c.encode("gb2312", "ignore")) == 2}
    table = {}
    for c in sorted({*given_counts, *surnames, *usual, *modern, *name_only}):
        surname = (
            shares.get(c, 0) + 0.1 * (surname_counts[c] + 1) / surname_counts.total()
            if c in surnames
            else 0
        )
        surname += 1e-6 * (c in name_only)
        given = 0.35 * given_counts[c] / given_counts.total() + 0.5 * modern.get(c, 0)
        given += 0.15 * (c in usual) / len(usual)
        table[c] = (surname, given / 20 if c in never else given)
    return {c: tuple(math.log(p) if p else 0 for p in pair) for c, pair in table.items()}


def compute_character_vectors() -> dict[str, np.ndarray]:
    """Return the principal components of BERT's embedding of each Han character."""
    vocabulary = AutoTokenizer.from_pretrained(BERT_MODEL).get_vocab()
    characters = sorted(token for token in vocabulary if re.fullmatch("[一-鿿]", token))
    table = AutoModelForMaskedLM.from_pretrained(BERT_MODEL).get_input_embeddings().weight.detach()
    vectors = table[[vocabulary[character] for character in characters]].numpy()
    vectors -= vectors.mean(axis=0)
    components = vectors @ np.linalg.eigh(vectors.T @ vectors)[1][:, -COMPONENT_COUNT:]
    return dict(zip(characters, components / components.std(), strict=True))
