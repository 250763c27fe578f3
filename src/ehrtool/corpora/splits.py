"""Creation of dev and test splits that have no copy in another split."""

__lazy_modules__ = ["ehrtool.corpora.dedup.groups"]

from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from dataclasses import replace
from functools import partial

from ehrtool.corpora.assistance import is_assisted
from ehrtool.corpora.dedup.groups import find_components
from ehrtool.corpora.dedup.guard import Background, LeakGuard
from ehrtool.progress import Progress
from ehrtool.record import Kind, Record, Split
from ehrtool.text import compute_identity_key, hash_text

SPLIT_SHARES = {Split.TEST: 0.2, Split.DEV: 0.1}


def create_missing_splits(
    added: list[Record], stored: list[Record], unsplit_ids: set[str], progress: Progress
) -> list[Record]:
    """Return `added`, with gold training records moved to the splits that the corpus lacks.

    Only `unsplit_ids`, which arrived without a split, may move to test.
    """
    records = [*stored, *added]
    existing = {record.split for record in records}
    gold_ids = {r.id for r in added if r.split is Split.TRAIN and r.provenance.kind is Kind.GOLD}
    pairs = (Split.TEST, gold_ids & unsplit_ids), (Split.DEV, gold_ids)
    candidate_ids = {split: ids for split, ids in pairs if ids and split not in existing}
    chosen = choose_held_out(records, candidate_ids) if candidate_ids else {}
    for split in candidate_ids:
        if count := list(chosen.values()).count(split):
            progress.note(f"Set aside {count} records for {split}, with no copy in another split.")
        else:
            progress.note(f"Too few records differ from each other to create a {split} split.")
    return [replace(r, split=chosen[r.id]) if r.id in chosen else r for r in added]


def list_split_groups(background: Background) -> list[list[Record]]:
    """Return the sets of records that must share a split: patients' groups, joined by copies."""
    records = background.records
    groups = dict(zip((r.id for r in records), background.groups.tolist(), strict=True))
    first_ids: dict[str, str] = {}
    keys = (compute_identity_key(r.text, background.normalize(r.text)) for r in records)
    pairs = [(r.id, first_ids.setdefault(key, r.id)) for r, key in zip(records, keys, strict=True)]
    # The guard breaks ties by position, which must not depend on the order of `records`.
    guard = LeakGuard(sorted(records, key=lambda record: record.text), background)
    pairs += ((copy.id, original.id) for copy, original in guard.find_copies_across_groups())
    edges = ((groups[first], groups[second]) for first, second in pairs if first != second)
    components = find_components(len(records), edges).tolist()
    members: dict[int, list[Record]] = {}
    for record in records:
        members.setdefault(components[groups[record.id]], []).append(record)
    return list(members.values())


def sample_split_groups(records: Sequence[Record], count: int) -> list[Record]:
    """Return up to `count` of `records`: whole groups, in the order of their texts' hashes."""
    groups = sorted(list_split_groups(Background(records)), key=_hash_group)
    return [record for group in _fill_quota(groups, count, len) for record in group][:count]


def count_gold(records: Iterable[Record]) -> int:
    """Return how many of `records` are gold."""
    return sum(record.provenance.kind is Kind.GOLD for record in records)


def choose_held_out(
    records: Sequence[Record],
    candidate_ids: Mapping[Split, Collection[str]],
    population_count: int = 0,
) -> dict[str, Split]:
    """Return, by id, the `records` chosen for test and then for dev, from their `candidate_ids`.

    A split's size is a share of its candidates or, if given, of the `population_count` gold records
    that are left. Whole groups are chosen in the order of their texts' hashes. At least half of the
    gold trains.
    """
    background = Background(records)
    groups = sorted(filter(count_gold, list_split_groups(background)), key=_hash_group)
    gold_count, moved_count = count_gold(r for r in records if r.split is Split.TRAIN), 0
    chosen: dict[str, Split] = {}
    for split, share in SPLIT_SHARES.items():
        ids = set(candidate_ids.get(split, ())) - chosen.keys()
        eligible = [group for group in groups if all(record.id in ids for record in group)]
        eligible.sort(key=partial(_rank_group, split is Split.DEV and not chosen))
        remaining_count = population_count - moved_count if population_count else len(ids)
        quota = max(1, round(share * remaining_count))
        selected = _drop_copied_groups(_fill_quota(eligible, quota, count_gold), background)
        if 2 * count_gold(selected) <= gold_count - moved_count:
            chosen.update((record.id, split) for record in selected)
            moved_count += count_gold(selected)
    return chosen


def _hash_group(group: list[Record]) -> str:
    return min(hash_text(record.text) for record in group)


def _rank_group(prefer_assisted: bool, group: list[Record]) -> tuple[bool, bool]:
    """A dev split without a test split leaves it the unassisted groups. Wholly gold ones lead."""
    return any(map(is_assisted, group)) != prefer_assisted, count_gold(group) < len(group)


def _drop_copied_groups(groups: list[list[Record]], background: Background) -> list[Record]:
    """Return the records of the `groups` that the guard finds no copy of in the other records.

    Grouping compares each record with only a few others, and does not see fragments.
    """
    ids = {record.id for group in groups for record in group}
    unchecked = [record for record in background.records if record.id not in ids]
    while groups and unchecked:
        guard = LeakGuard((record for group in groups for record in group), background)
        copied = {m.record.id for m in guard.find_all(r.text for r in unchecked) if m}
        dropped = {id(group) for group in groups if any(r.id in copied for r in group)}
        unchecked = [record for group in groups if id(group) in dropped for record in group]
        groups = [group for group in groups if id(group) not in dropped]
    return [record for group in groups for record in group]


def _fill_quota(
    groups: list[list[Record]], quota: int, get_size: Callable[[list[Record]], int]
) -> list[list[Record]]:
    selected = []
    for group in groups:
        if (size := get_size(group)) <= quota:
            selected.append(group)
            quota -= size
    return selected or sorted(groups, key=len)[:1]
