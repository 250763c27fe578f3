"""The manual against the product: its examples run, its commands parse, and its links resolve."""

import inspect
import re
import shlex
import shutil
from itertools import groupby
from pathlib import Path
from urllib.parse import unquote, urlsplit

import pytest
import typer
from markdown_it import MarkdownIt
from model_helpers import ENCODER_SHAPE, TOKENS, save_encoder
from transformers import BertConfig, BertForMaskedLM

import ehrtool
from ehrtool.cli import create_application

ROOT = Path(__file__).parents[1]
DOCS = ROOT / "docs"
PAGES = sorted([*ROOT.glob("*.md"), *DOCS.glob("*.md"), ROOT / "annotate" / "GUIDELINES.md"])
for_each_page = pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)


def parse_tokens(page):
    blocks = MarkdownIt().enable("table").parse(page.read_text("utf-8"))
    return [token for block in blocks for token in (block, *(block.children or ()))]


def find_fences(page, *languages):
    return [t for t in parse_tokens(page) if t.type == "fence" and t.info in languages]


def find_code_spans(page):
    return [token.content for token in parse_tokens(page) if token.type == "code_inline"]


def find_links(page):
    targets = (token.attrGet("href") or token.attrGet("src") for token in parse_tokens(page))
    return [url for url in map(urlsplit, filter(None, targets)) if not url.scheme]


def find_anchors(page):
    """Return the anchors that GitHub generates for the headings of `page`."""
    tokens = parse_tokens(page)
    titles = (tokens[i + 1].content for i, t in enumerate(tokens) if t.type == "heading_open")
    return {re.sub(r"[^\w\- ]", "", title.lower()).replace(" ", "-") for title in titles}


def find_calls(script):
    """Yield the arguments of each `ehrtool` call in the shell `script`, including pipelines."""
    for line in re.sub(r"\d(?=>)", "", script.replace("\\\n", " ")).splitlines():
        if re.search(r"\behrtool ", line):
            words = shlex.shlex(line, posix=True, punctuation_chars=True)
            words.whitespace_split = True
            for _, group in groupby(words, key=lambda word: not word.strip("();<>|&")):
                if "ehrtool" in (command := list(group))[:-1]:
                    yield command[command.index("ehrtool") + 1 :]


def iter_commands(group, *path):
    for name, command in group.commands.items():
        if hasattr(command, "commands"):
            yield from iter_commands(command, *path, name)
        else:
            yield " ".join([*path, name]), command


@pytest.fixture(scope="module")
def command_line():
    """The real command line, with commands that do nothing."""
    root = typer.main.get_command(create_application())
    for _, command in iter_commands(root):
        command.callback = None
    return root


def get_usage_error(command_line, arguments, *, is_complete=True):
    """Return the parse error of `arguments`, or None. Values are checked only if `is_complete`."""
    try:
        command_line.main(arguments, "ehrtool", standalone_mode=False)
    except typer.TyperException as error:
        message = error.format_message()
        is_value_error = isinstance(error, typer.BadParameter) or "requires an argument" in message
        is_bare_group = len(arguments) == 1 and arguments[0] in command_line.commands
        if is_complete or not (is_value_error or is_bare_group):
            return f"ehrtool {shlex.join(arguments)}: {message}"
    return None


@for_each_page
def test_documented_commands_parse(page, command_line):
    scripts = [fence.content for fence in find_fences(page, "", "sh", "bash")]
    errors = [get_usage_error(command_line, call) for s in scripts for call in find_calls(s)]
    for span in find_code_spans(page):
        if span.split()[0] in command_line.commands and " --" in span:
            span = f"ehrtool {span}"
        for call in find_calls(span):
            if call[0] != "COMMAND":
                errors.append(get_usage_error(command_line, call, is_complete=False))
    assert not list(filter(None, errors))


@pytest.mark.parametrize(
    "script",
    [
        "ehrtool trian base",
        "ehrtool train base --epochs 3  # no such option",
        "ehrtool corpus add base",
        "cat notes.txt | A=1 ehrtool predict m - \\\n  extra > out.jsonl",
        "srun ehrtool corpus export base --split valid 2> log",
    ],
)
def test_invalid_command_gives_usage_error(script, command_line):
    [call] = find_calls(script)
    assert get_usage_error(command_line, call)


@for_each_page
def test_relative_links_resolve(page):
    broken = []
    for url in find_links(page):
        target = page.parent / unquote(url.path) if url.path else page
        if not target.exists() or (
            url.fragment and unquote(url.fragment) not in find_anchors(target)
        ):
            broken.append(url.geturl())
    assert not broken


@for_each_page
def test_python_examples_compile_and_their_imports_resolve(page):
    for fence in find_fences(page, "python"):
        compile(fence.content, page.name, "exec")
        exec("\n".join(re.findall(r"(?m)^from ehrtool\S* import [\w, ]+$", fence.content)), {})


def test_readme_links_every_manual_page():
    linked = {ROOT / url.path for url in find_links(ROOT / "README.md")}
    assert not set(DOCS.glob("*.md")) - linked


def format_usage(parameter):
    """Return the expected usage string of `parameter`, with X for any placeholder."""
    ellipsis = "..." * (parameter.multiple or parameter.nargs == -1)
    if parameter.param_type_name == "argument":
        core, ellipsis = f"X{ellipsis}", ""
    elif (parameter.metavar or "").endswith("..."):
        core, ellipsis = f"{parameter.opts[0]} X...", ""
    else:
        core = parameter.opts[0] + " X" * (not parameter.is_flag)
    return (core if parameter.required else f"[{core}]") + ellipsis


def test_command_reference_matches_actual_options(command_line):
    text = " ".join(fence.content for fence in find_fences(DOCS / "commands.md", "usage"))
    documented = " ".join(re.sub(r"[A-Z][A-Z_=]*", "X", text).split()).split("ehrtool ")[1:]
    actual = (
        " ".join([name, *map(format_usage, command.params)])
        for name, command in iter_commands(command_line)
    )
    assert {usage.strip() for usage in documented} == set(actual)


def test_python_page_lists_public_names_with_actual_parameters():
    spans = find_code_spans(DOCS / "python.md")
    assert set(ehrtool.__all__) <= {span.partition("(")[0] for span in spans}
    for name, bracket, parameters in (span.partition("(") for span in spans):
        if bracket and name.isidentifier():
            actual = inspect.signature(getattr(ehrtool, name)).parameters
            assert set(re.findall(r"\w+", parameters)) <= set(actual), name


@pytest.mark.usefixtures("in_process_runs")
def test_walkthrough_python_examples_and_json_keys_match_actual_output(cli, tiny, monkeypatch):
    """One test, as all three parts need the trained workspace."""
    monkeypatch.delenv("EHRTOOL_HOME")
    printed = run_walkthrough(cli, tiny)
    assert re.search(r"(?m) base\+ .* better *$", printed)
    assert all(Path(page).stat().st_size for page in ("tagged.html", "graph/graph.html"))

    names = {}
    for fence in find_fences(DOCS / "python.md", "python"):
        exec(fence.content, names)
    assert names["comparison"].results[0].verdict == "better"

    check_json_keys(cli)


@pytest.mark.usefixtures("in_process_runs")
def test_from_scratch_walkthrough_reaches_a_verdict(cli, tiny, monkeypatch):
    monkeypatch.delenv("EHRTOOL_HOME")

    def run_with_fewer_runs(command, *arguments):
        options = ("--seeds", 3) if command == "train-compare" else ()
        return cli(command, *arguments, *options)

    printed = run_walkthrough(run_with_fewer_runs, tiny, "from-scratch.md")
    # Three seeds of a tiny model on 24 test records need not separate the arms.
    assert re.search(r"(?m) notes\+ .* (better|inconclusive) *$", printed)
    labels = {span.label for r in ehrtool.open_corpus("notes+").split("test") for span in r.spans}
    assert labels == {"疾病", "检查", "检验", "术式", "药品", "部位"}


def run_walkthrough(cli, tiny, page="walkthrough.md"):
    """Run each command with the settings `tiny`, check its documented output, and return stdout."""
    outputs = []
    for fence in find_fences(DOCS / page, "sh", "text"):
        for line in fence.content.splitlines():
            if fence.info == "text":
                assert line.split() in map(str.split, outputs[-1].splitlines())
                continue
            [call] = find_calls(line)
            outputs.append(cli(*call).out)
            if redirected := line.partition(" > ")[2]:
                Path(redirected).write_text(outputs[-1], "utf-8")
            shutil.copy(tiny, "sample/quick.toml")
    return "".join(outputs)


def check_json_keys(cli):
    cli("export-yedda", "crawled", "pair", "--annotators", 2)
    cli("demo", "--annotate", "pair")
    tokens = list(dict.fromkeys([*TOKENS, *Path("sample/base.jsonl").read_text("utf-8")]))
    config = BertConfig(**ENCODER_SHAPE | {"vocab_size": len(tokens)})
    save_encoder(BertForMaskedLM(config), Path("bert"), tokens)
    arguments = {
        "corpus add": "again sample/base.jsonl",
        "corpus build": "built --base base --add crawled",
        "crawl": "",
        "import-yedda": "--into base+",
        "agreement": "pair",
        "augment": "base --into varied",
        "evaluate": "first base",
        "extract": "base --out entities.csv",
        "pretrain": "crawled --corpus base --name ward --encoder bert --epochs 1",
        "score": "sample/base.jsonl sample/base.jsonl",
        "train-compare": "base base+ --model sample/quick.toml",
    }
    table = (DOCS / "commands.md").read_text("utf-8").partition("## JSON")[2]
    rows = dict(re.findall(r"(?m)^\| `(.+?)` \|(.+)$", table))
    assert rows.keys() == arguments.keys()
    for command, keys in rows.items():
        result = cli(*command.split(), *arguments[command].split(), "--json").json
        actual = {*result, *result.get("results", [{}])[0]}
        assert set(re.findall(r"`(\w+)`", keys)) <= actual, command
