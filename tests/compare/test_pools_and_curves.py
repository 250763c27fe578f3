from dataclasses import replace
from pathlib import Path

import pytest
from bs4 import BeautifulSoup

from ehrtool.compare.curves import CurvePoint, estimate_worth, subsample_arms
from ehrtool.compare.plan import make_plan
from ehrtool.compare.planning import attach_pool
from ehrtool.record import Kind, Provenance, Split


@pytest.fixture
def base(notes, stored):
    held_out = [*notes("dev", 8, Split.DEV), *notes("test", 10, Split.TEST)]
    return stored("base", [*notes("train", 16), *held_out])


@pytest.mark.usefixtures("in_process_runs")
def test_base_alone_is_compared_with_itself_plus_the_pool_along_a_curve(
    cli, base, notes, tiny, tmp_path
):
    Path("a.txt").write_text("\n".join(record.text for record in notes("pool", 9)), "utf-8")
    Path("b.txt").write_text(base.split(Split.TEST)[0].text, "utf-8")
    arguments = ("train-compare", "base", "--unlabelled", "a.txt", "b.txt", "--curve")
    arguments += ("--model", tiny, "--seeds", 1, "--workers", 1)
    outcome = cli(*arguments, "--json")
    (result,) = outcome.json["results"]
    assert (result["base_corpus"], result["corpus"]) == ("base", "base+unlabelled")
    assert [arm["unlabelled"] for arm in outcome.json["arms"]] == [0, 9]
    assert "it is in the pool, and copies a test record" in outcome.err
    assert "Round 1 on the pool" in outcome.err
    alone, pooled = (entry["runs"][0] for entry in outcome.json["scores"])
    assert pooled["dev_f1"] >= alone["dev_f1"]

    for curve, f1 in zip(outcome.json["curves"], (result["base_f1"], result["f1"]), strict=True):
        assert [point["gold"] for point in curve["points"]] == [2, 4, 8, 16]
        assert curve["points"][0]["f1"] < curve["points"][-1]["f1"] == f1
    page = BeautifulSoup(Path(outcome.json["report"]).read_bytes(), "html.parser")
    assert len(page.select('svg[aria-label*="gold records"] polyline')) == 2
    again = cli(*arguments)
    assert "Runs to train" not in again.err and "annotated records" in again.out


def test_only_the_others_get_the_pool_and_it_is_guarded_against_another_test_set(base, notes):
    ward, fresh = notes("ward", 3), notes("pool", 2)
    plan = make_plan([("base", base), ("other", base)], ward, "ward")
    pool = [*fresh, ward[0], *(replace(r, split=Split.TRAIN) for r in base.split(Split.DEV)[:1])]
    first, other = attach_pool(plan, pool).arms
    assert (first.pool, other.pool, other.name) == ((), tuple(fresh), "other")
    assert [finding.of for finding in other.left_out] == ["ward0", "dev0"]


def test_a_smaller_share_keeps_additions_but_not_the_children_of_absent_gold(base, notes, stored):
    children = [
        replace(child, provenance=Provenance(Kind.SYNTHETIC, parents=(f"train{n}",)))
        for n, child in enumerate(notes("child", 16))
    ]
    more = stored("more", [*base, *children, *notes("new", 1)])
    plan = make_plan([("base", base), ("more", more)], base.split(Split.TEST), "base")
    small, other = ({record.id for record in arm.records} for arm in subsample_arms(plan, 4, 0))
    assert len(small) == 4
    assert other == {*small, *(id.replace("train", "child") for id in small), "new0"}
    assert small < {record.id for record in next(subsample_arms(plan, 8, 0)).records}


def test_worth_follows_a_curve_whose_error_halves_as_the_gold_doubles():
    points = [CurvePoint(25, (20.0,)), CurvePoint(50, (60.0,)), CurvePoint(100, (79.0, 81.0))]
    actual = estimate_worth(points, 10, (-20, 25))
    assert (actual.records, actual.interval, actual.limit) == (100, (-50, 300), 300)
    assert estimate_worth([replace(point, scores=(70.0,)) for point in points], 1, (0, 2)) is None


def test_a_curve_needs_enough_gold(cli, notes, stored, tiny):
    stored("few", [*notes("train", 3), *notes("test", 3, Split.TEST)])
    assert "at least 8" in cli("train-compare", "few", "--curve", "--model", tiny, code=1).err
