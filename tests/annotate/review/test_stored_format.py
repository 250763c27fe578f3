import shutil
from pathlib import Path

from review_helpers import User, list_mentions, load_mentions, store_notes


def test_format_1_state_opens_with_its_tokens_and_work(start_review, workspace):
    store_notes(["患者林小禾，确诊胃癌。", "听诊左肺。"])
    shutil.copytree(Path(__file__).parent / "fixtures/format-1", workspace.annotate / ".review")
    session = start_review()
    assert session.tokens == {name: name * 8 for name in ("lead", "li", "wang")}
    dispute = User(session, "lead").open_next("disputes")
    assert list_mentions(dispute, "suggestions") == [("左肺", "部位")]
    session.commit()
    assert load_mentions() == {"n0": [("胃癌", "疾病")]}
