"""The real page in Chromium, by mouse and keyboard."""

from pathlib import Path

from review_helpers import TERMS, User, create_note, load_mentions, store_notes
from selenium.webdriver import ActionChains, Keys

from ehrtool.annotate.review.preparation import prepare_tasks, store_preparation
from ehrtool.annotate.review.queues.label_issues import Correction, queue_corrections
from ehrtool.deid import read_terms
from ehrtool.record import Provenance, Span

NOTE = "确诊胃癌，左肺呼吸音粗，口服阿司匹林。胃癌术后，考虑肺炎。"


def test_marks_have_exact_offsets_and_markup_stays_text(serve_page):
    text = "𠮷😀<img src=x>胃癌\r\n\r\n𩸽左肺、胃癌，CT与ACTH。"
    store_notes([text], labels=("疾病", "<b>", "部位"))
    page = serve_page("li")
    page.open_link("li")
    page.select_range(13, 15)
    # With an input method on, `key` is not the key's character.
    event = {"type": "rawKeyDown", "key": "Process", "code": "Digit1", "windowsVirtualKeyCode": 229}
    page.browser.execute_cdp_cmd("Input.dispatchKeyEvent", event)
    page.press_keys("r")
    page.select_range(19, 23)
    page.click_element(".menu .choice:nth-child(3)")
    page.wait_for_text(".problem-item", "punctuation")
    page.press_keys(Keys.LEFT, shift=True)
    page.select_range(26, 28)
    page.press_keys("2", shift=True)
    expected = [("胃癌", "疾病"), ("𩸽左肺", "部位"), ("胃癌", "疾病"), ("CT", "<b>")]
    assert page.load_saved() == expected
    assert not page.browser.find_elements("css selector", ".queue img, .tag b")
    page.press_keys(Keys.ENTER)
    page.wait_for_text(".placeholder", "Nothing is left")
    page.session.commit()
    assert load_mentions() == {"n0": expected}


def test_suggestions_are_accepted_rejected_retyped_resized_and_undone(serve_page):
    store_notes([NOTE])
    Path("terms.tsv").write_text("".join(f"{k}\t{v}\n" for k, v in TERMS.items()), "utf-8")
    page = serve_page("li", lexicon=Path("terms.tsv"))
    page.open_link("li")
    page.press_keys(Keys.ENTER)
    page.wait_for_text("#toast", "5 suggestions are undecided")
    page.press_keys(" ", "x", "3")
    assert page.load_saved() == [("胃癌", "疾病"), ("阿司匹林", "部位")]
    page.drag_mouse((20, 1), (22, 0.8))
    page.drag_mouse((26, 0.5), (26, 0.5), button=2)
    assert page.load_saved()[2:] == [("胃癌术后", "疾病")] and not page.load_saved("suggestions")
    page.press_keys("z", "z")
    assert page.load_saved("suggestions") == [("胃癌", "疾病"), ("肺炎", "疾病")]
    page.press_keys(Keys.ENTER, shift=True)
    page.click_element(".placeholder #previous")
    page.wait_for_text(".pill", "Submitted")
    assert len(page.load_saved()) == 4


def test_nested_spans_by_keyboard_at_end_of_long_record(serve_page):
    filler = "一般情况尚可，继续观察。\n" * 1500
    store_notes([f"{filler}确诊胃癌"], nested=True)
    page = serve_page("li")
    page.open_link("li")
    page.browser.execute_script("document.querySelector('.scroller').scrollTop = 1e9")
    page.select_range(len(filler) + 2, len(filler) + 4)
    page.press_keys("1", Keys.LEFT, Keys.RIGHT)
    page.press_keys(Keys.RIGHT, shift=True)
    page.press_keys("3")
    assert page.load_saved() == [("胃", "部位"), ("胃癌", "疾病")]
    page.wait_for_text(".tag.inner", "部位")


def test_edit_is_kept_while_server_is_down_even_if_page_closes(serve_page):
    store_notes([NOTE])
    page = serve_page("li")
    page.open_link("li")
    page.is_down = True
    page.select_range(2, 4)
    page.press_keys("1")
    page.wait_for_text("#offline:not([hidden])", "cannot be reached")
    page.wait_for_text("#save-state.unsaved")
    page.is_down = False
    assert page.load_saved() == [("胃癌", "疾病")]
    page.is_down = True
    page.press_keys("r")
    page.wait_for_text("#save-state.unsaved")
    page.open_link("li", "#offline:not([hidden])")
    page.is_down = False
    assert page.load_saved() == [("胃癌", "疾病")] * 2


def test_stale_tab_shows_the_other_version_before_it_can_overwrite_it(serve_page):
    store_notes([NOTE])
    page = serve_page("li")
    page.open_link("li")
    other_tab = User(page.session, "li")
    other_tab.save(other_tab.open_next(), {"肺炎": "疾病"}, "draft")
    page.select_range(5, 7)
    page.press_keys("3")
    page.wait_for_text("#conflict", "another tab")
    page.wait_for_text(".tag[data-start='26']", "疾病")
    assert page.load_saved() == [("肺炎", "疾病")]
    page.click_element("#restore")
    assert page.load_saved() == [("左肺", "部位")]


def test_lead_settles_disputes_checks_identifier_and_commits_in_chinese(serve_page, workspace):
    store_notes(["听诊左肺。", "左肺为著。", "陪同的是体温表甲。"])
    page = serve_page("li", "wang", overlap=1)
    li, wang = User(page.session, "li"), User(page.session, "wang")
    li.annotate()
    while item := wang.open_next():
        wang.save(item, {"肺": "部位"}, "done" if "肺" in item["text"] else "exposed")
    page.open_link("lead", ".recurring")
    page.click_element("#language")
    page.click_element(".recurring button")
    page.wait_for_text(".difference footer", "共有 2 处")
    page.press_keys("w")
    page.click_element(".difference footer button")
    page.wait_for_text("#toast", "另有 1 处")
    page.press_keys(Keys.ENTER)
    page.wait_for_text(".placeholder", "没有待裁定的分歧")
    page.click_element("#tab-errors")
    page.wait_for_text("#search")
    page.click_element("#tab-identifiers")
    page.wait_for_text(".text", "体温表甲")
    page.select_range(4, 8)
    page.press_keys("1", Keys.ENTER)
    page.wait_for_text(".placeholder", "没有待核查的身份信息")
    assert read_terms(workspace.deid / "names.txt") == ["体温表甲"]
    for selector in "#tab-overview", "#commit", "#confirm-commit":
        page.click_element(selector)
    page.wait_for_text("#commit-report", "2 份病历已写入 notes@2")
    page.wait_for_text("#commit-report .held", "n2")
    assert load_mentions() == {"n0": [("肺", "部位")], "n1": [("肺", "部位")]}


def test_rejecting_a_label_errors_suggestion_restores_the_gold(serve_page):
    gold, proposed = (Span(2, 4, "疾病"),), (Span(2, 3, "部位"),)
    store_notes([create_note(0, NOTE, spans=gold, provenance=Provenance())])
    page = serve_page()
    state = page.session.state
    store_preparation(state, prepare_tasks(state, [1]))
    with state.transaction(write=True) as transaction:
        queue_corrections(transaction, {1: Correction(gold, proposed, (), proposed)})
    page.open_link("lead", ".overview .card")
    page.click_element("#tab-errors")
    page.wait_for_text(".tag.suggestion", "部位")
    page.press_keys("x")
    assert page.load_saved() == [("胃癌", "疾病")]


def test_flag_note_takes_keys_as_text_and_wrong_link_shows_no_data(serve_page):
    store_notes([NOTE])
    page = serve_page("li")
    page.open_link("li")
    page.press_keys("f")
    page.browser.find_element("css selector", "textarea").send_keys("s1 x")
    page.click_element("dialog .primary")
    page.wait_for_text(".placeholder")
    assert User(page.session, "lead").open_next("disputes")["notes"] == [["li", "s1 x"]]
    page.open_link("wrong", "#invalid-link")


def test_drag_may_end_on_a_handle_and_many_labels_stay_reachable(serve_page):
    filler = "一般情况尚可。\n" * 20
    store_notes([f"{filler}确诊胃癌"], labels=("疾病", *(f"标签{i}" for i in range(29))))
    page = serve_page()
    is_visible = """const box = document.querySelector(arguments[0]).getBoundingClientRect();
    const hit = document.elementFromPoint(box.x + box.width / 2, box.y + box.height / 2);
    return Boolean(hit?.matches(arguments[0]))"""
    page.open_link("lead", "#guidelines")
    assert page.browser.find_element("css selector", ".label-counts").size["height"] < 450
    page.click_element("#guidelines")
    assert page.browser.execute_script(is_visible, "dialog .primary")
    actions = ActionChains(page.browser, duration=0)
    actions.w3c_actions.pointer_action.move_to_location(2, 2).click()
    actions.perform()
    page.click_element("dialog[open] .primary")
    page.click_element("#tab-annotate")
    page.wait_for_text(".text")
    page.browser.execute_script("document.querySelector('.scroller').scrollTop = 1e9")
    page.select_range(len(filler) + 2, len(filler) + 4)
    page.press_keys("1")
    page.drag_mouse((len(filler), 0.3), (len(filler) + 3, 0.95))
    page.wait_for_text(".menu")
    assert page.browser.execute_script(is_visible, ".choice:last-child")
    page.press_keys("1")
    assert page.load_saved() == [("确诊胃癌", "疾病")]
