import os
import random
import shutil
from pathlib import Path

import pytest
from selenium import webdriver
from selenium.webdriver.common.action_chains import ActionChains
from selenium.webdriver.common.keys import Keys
from selenium.webdriver.support.wait import WebDriverWait

from ehrtool.corpora import read_records
from ehrtool.graph import build_graph, read_graph, write_graph

FLAGS = (
    "--headless --disable-gpu --disable-quic --no-first-run --disable-background-networking "
    "--disable-component-update --disable-sync --window-size=1366,768"
)
MARKUP = "</script><b>"
# Returns the edges that enter a node other than their ends, and the nodes that overlap, from the
# geometry that Cytoscape renders. The bounding box of a node includes its label.
FIND_COLLISIONS = """
const boxes = cy.nodes().map((node) => [node, node.boundingBox({ includeOverlays: false })]);
const entersBox = (a, b, box) => {
  if (Math.max(a.x, b.x) < box.x1 || Math.min(a.x, b.x) > box.x2) return false;
  const ranges = ["x", "y"].map((axis) => [1, 2]
    .map((side) => (box[axis + side] - a[axis]) / (b[axis] - a[axis] || 1e-9))
    .sort((p, q) => p - q));
  return Math.max(0, ...ranges.map((r) => r[0])) < Math.min(1, ...ranges.map((r) => r[1]));
};
const crossings = cy.edges().toArray().flatMap((edge) => {
  const waypoints = edge.segmentPoints() ?? edge.controlPoints() ?? [];
  const points = [edge.sourceEndpoint(), ...waypoints, edge.targetEndpoint()];
  if (!points.every(({ x, y }) => Number.isFinite(x + y))) return [`${edge.id()} is not drawn`];
  return boxes
    .filter(([node]) => !node.same(edge.source()) && !node.same(edge.target()))
    .filter(([, box]) => points.slice(1).some((end, i) => entersBox(points[i], end, box)))
    .map(([node]) => `${edge.id()} crosses ${node.data("label")}`);
});
const overlaps = boxes.flatMap(([node, a], index) => boxes.slice(0, index)
  .filter(([, b]) => a.x1 < b.x2 && b.x1 < a.x2 && a.y1 < b.y2 && b.y1 < a.y2)
  .map(([other]) => `${node.data("label")} overlaps ${other.data("label")}`));
return [...crossings, ...overlaps];
"""


@pytest.fixture(scope="module")
def browser():
    chromium, driver = shutil.which("chromium"), shutil.which("chromedriver")
    if not (chromium and driver):
        pytest.skip("needs chromium and chromedriver on PATH")
    options = webdriver.ChromeOptions()
    options.binary_location = chromium
    is_root = hasattr(os, "geteuid") and os.geteuid() == 0
    for flag in FLAGS.split() + ["--no-sandbox"] * is_root:
        options.add_argument(flag)
    with webdriver.Chrome(options, webdriver.ChromeService(driver)) as chrome:
        yield chrome


class ViewerPage:
    def __init__(self, browser, graph, directory):
        write_graph(graph, directory)
        browser.get((directory / "graph.html").as_uri())
        self.browser = browser

    def find_element(self, selector):
        return self.browser.find_element("css selector", selector)

    def get_drawn_names(self):
        return set(self.browser.execute_script("return cy.nodes().map(n => nodes[n.id()].name)"))

    def find_collisions(self):
        return self.browser.execute_script(FIND_COLLISIONS)

    def press_button(self, text):
        self.browser.find_element("xpath", f"//button[text()='{text}']").click()

    def search_name(self, text):
        self.find_element("#search").clear()
        self.find_element("#search").send_keys(text, Keys.ENTER)

    def click_canvas(self, position):
        """Click the canvas at the JavaScript expression `position`, and wait for the evidence."""
        canvas, point = (
            self.find_element("#canvas"),
            self.browser.execute_script(f"return {position}"),
        )
        x, y = point["x"] - canvas.size["width"] / 2, point["y"] - canvas.size["height"] / 2
        ActionChains(self.browser).move_to_element_with_offset(canvas, x, y).click().perform()
        WebDriverWait(self.browser, 20).until(lambda _: self.find_element(".evidence"))

    def get_highlights(self):
        return [mark.text for mark in self.browser.find_elements("tag name", "mark")]


@pytest.fixture
def page(browser, create_record, tmp_path):
    records = [
        create_record("𠮷某因[胃癌|D]行[胃癌根治术|O]。否认[高血压|D]。", patient="甲"),
        create_record("确诊[胃癌|D]，予[替吉奥|M]化疗。", patient="乙"),
        create_record(f"有[高血压|D]、[{MARKUP}|D]、[=1+1|D]。", patient="丙"),
    ]
    yield ViewerPage(browser, build_graph(records, keep_text=True), tmp_path)
    assert browser.get_log("browser") == []


def test_navigation_switches_between_patient_and_cohort_views(page):
    assert page.get_drawn_names() == {"甲", "胃癌", "胃癌根治术", "高血压", "疾病和诊断", "手术"}
    page.find_element("#next").click()
    assert page.get_drawn_names() == {"乙", "胃癌", "替吉奥", "疾病和诊断", "药物"}
    page.press_button("Many patients")
    assert page.get_drawn_names() > {"甲", "乙", "丙", "胃癌"}
    page.search_name("胃癌")
    page.press_button("2 patients")
    assert page.get_drawn_names() == {"甲", "乙", "胃癌", "胃癌根治术", "替吉奥"}


def test_click_on_edge_shows_its_evidence(page):
    page.click_canvas("cy.edges('.clinical')[0].renderedMidpoint()")
    assert page.find_element("blockquote").text == "𠮷某因胃癌行胃癌根治术。"
    assert page.get_highlights() == ["胃癌", "胃癌根治术"]


def test_negated_condition_shows_absent_badge(page):
    page.click_canvas("cy.nodes('.unconfirmed')[0].renderedPosition()")
    assert (page.find_element("h3").text, page.find_element(".badge").text) == ("高血压", "ABSENT")


def test_filters_hide_kinds_and_assertions(page):
    for name in ("Operation", "Category", "absent"):
        page.find_element(f"input[value={name}]").click()
    assert page.get_drawn_names() == {"甲", "胃癌"}


def test_expand_adds_neighbours_from_other_patients(page):
    page.search_name("胃癌")
    page.press_button("Expand")
    assert page.get_drawn_names() > {"甲", "乙", "替吉奥"}


def test_shortest_path_avoids_categories_and_negated_edges(page):
    page.search_name("胃癌根治术")
    page.press_button("Path from here")
    page.search_name("替吉奥")
    assert page.get_drawn_names() == {"胃癌根治术", "胃癌", "替吉奥"}
    page.search_name("替吉奥")
    page.press_button("Path from here")
    page.search_name("丙")
    assert page.find_element("#status").text.startswith("No path")


@pytest.mark.parametrize("mention", [MARKUP, "=1+1"])
def test_markup_in_mention_is_shown_as_text(page, mention):
    page.search_name(mention)
    assert page.find_element("h3").text == mention
    assert page.get_highlights() == [mention]


def test_hashed_patient_is_captioned_by_number_and_diagnosis(browser, create_record, tmp_path):
    records = [
        create_record("否认[高血压|D]。", patient="林小禾"),
        create_record("有[胆结石|D]。因[胃癌|D]行[胃癌根治术|O]。", patient="ZY20210305"),
    ]
    graph = build_graph(records)
    page = ViewerPage(browser, graph, tmp_path)
    options = browser.find_elements("tag name", "option")
    assert [option.text for option in options] == ["Patient 1", "Patient 2 · 胃癌"]
    pseudonym = [node.name for node in graph.nodes if node.kind == "Patient"][1]
    for query in "patient 2", pseudonym:
        page.find_element("#previous").click()
        page.search_name(query)
        assert page.find_element("h3").text == "Patient 2 · 胃癌"
        assert pseudonym in page.find_element("#details").text
        assert browser.execute_script("return cy.$('.Patient').data('label')") == "Patient 2\n胃癌"


def test_readable_patient_key_is_kept_in_caption(page):
    assert page.find_element("#status").text == "甲 · 胃癌"


def generate_markup(rng, phrase_count):
    """Return a note with every relation and assertion, and names of 2 to 25 characters."""

    def generate_name(label, suffix):
        number = rng.randrange(25)
        return f"[{chr(0x5000 + number) * (1 + number % 4 * number % 23)}{suffix}|{label}]"

    templates = [
        "因{D}行{O}。",
        "因{D}予{M}。",
        "{X}示{A}占位，考虑{D}。",
        "因腹痛、恶心就诊，诊断为{D}。",
        "否认{D}。",
        "父亲患{D}。",
        "{A}无压痛。",
    ]
    suffixes = {"D": "癌", "O": "术", "M": "素", "X": "CT", "A": "部"}
    return "".join(
        template.format_map({label: generate_name(label, s) for label, s in suffixes.items()})
        for template in rng.choices(templates, k=phrase_count)
    )


def test_no_edge_crosses_a_node_in_any_view(browser, create_record, tmp_path):
    rng = random.Random(0)
    records = [
        create_record(generate_markup(rng, phrase_count), patient=f"p{phrase_count}")
        for phrase_count in (1, 6, 20, 90)
    ]
    page = ViewerPage(browser, build_graph(records, keep_text=True), tmp_path)
    views = {
        **{f"showPatient({index})": minimum for index, minimum in enumerate((2, 10, 30, 70))},
        "expandNode(nodes[cy.$('.Disease').id()])": 70,
        "getElement('many').click()": 30,
        "showNeighbours(nodes.find((node) => node.kind === 'Category'))": 10,
        "showPath(patients[1], patients[3].edges.at(-1).target)": 2,
    }
    for script, min_node_count in views.items():
        browser.execute_script(script)
        assert len(page.get_drawn_names()) >= min_node_count, script
        assert page.find_collisions() == [], script
    assert browser.get_log("browser") == []


def test_collision_check_finds_node_on_an_edge(page):
    page.browser.execute_script("cy.$('.unconfirmed').position(cy.$('.clinical').midpoint())")
    assert any("crosses 高血压" in collision for collision in page.find_collisions())


def test_view_with_every_kind_hidden_shows_only_the_patient(page):
    for checkbox in page.browser.find_elements("css selector", "#kinds input"):
        checkbox.click()
    assert page.get_drawn_names() == {"甲"}


def test_format_1_graph_is_drawn(browser, tmp_path):
    graph = read_graph(Path(__file__).parent / "fixtures" / "format-1")
    page = ViewerPage(browser, graph, tmp_path)
    page.search_name("紫杉醇")
    assert page.get_drawn_names() > {"p", "紫杉醇", "卵巢癌"}
    assert page.find_collisions() == []


def test_large_graph_draws_only_current_view(browser, real_data, tmp_path):
    graph = build_graph(read_records(real_data / "ccks2019"), keep_text=True)
    page = ViewerPage(browser, graph, tmp_path)
    assert page.find_element("#totals").text.startswith("1,379 patients")
    page.press_button("Many patients")
    page.search_name("胃癌")
    page.press_button("Expand")
    assert 50 < len(page.get_drawn_names()) < 150
    assert page.find_collisions() == []
    assert browser.get_log("browser") == []
