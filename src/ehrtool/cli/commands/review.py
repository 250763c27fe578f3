"""`ehrtool review`."""

import sys
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from ehrtool.cli.options import DeviceOption
from ehrtool.cli.output import JsonFlag, TerminalProgress, print_json, print_note

if TYPE_CHECKING:
    from ehrtool.web import ReviewLinks

app = typer.Typer()


@app.command("review")
def run_review(
    corpus: Annotated[str, typer.Argument(help="The corpus to annotate, and to commit to.")],
    annotators: Annotated[
        list[str] | None,
        typer.Option(
            "--annotator", metavar="NAME", help="Who gets a link. By default, as last time."
        ),
    ] = None,
    labels: Annotated[
        list[str] | None, typer.Option("--label", help="Offer this label too. Repeatable.")
    ] = None,
    lexicon: Annotated[
        Path | None, typer.Option(metavar="FILE", help="A term list that suggests spans.")
    ] = None,
    model: Annotated[
        str | None, typer.Option(help="A trained model that suggests spans from the start.")
    ] = None,
    settings: Annotated[
        str | None, typer.Option(help="The preset or TOML file to retrain. By default, fast.")
    ] = None,
    overlap: Annotated[
        float, typer.Option(help="The fraction of records that two annotators receive.")
    ] = 0.1,
    port: Annotated[int, typer.Option(help="The TCP port, or 0 for any free one.")] = 8001,
    host: Annotated[
        str, typer.Option(help="The address to bind. 0.0.0.0 opens it to colleagues.")
    ] = "127.0.0.1",
    device: DeviceOption = "auto",
    json: JsonFlag = False,
) -> None:
    """Annotate, adjudicate and check de-identification in the browser, with a model in the loop."""
    from ehrtool.annotate import ReviewOptions
    from ehrtool.web import serve_review

    def print_links(links: "ReviewLinks") -> None:
        if json:
            print_json(vars(links))
        else:
            for name, url in {"lead": links.lead, **links.annotators}.items():
                print(f"{name}: {url}")
        sys.stdout.flush()
        print_note("Each link is private, and stays valid after a restart. Press Ctrl-C to stop.")

    options = ReviewOptions(
        annotators=annotators or (),
        labels=labels or (),
        model=model,
        lexicon=lexicon,
        settings=settings,
        overlap=overlap,
        device=device,
    )
    with TerminalProgress() as progress:
        serve_review(corpus, options, print_links, host=host, port=port, progress=progress)
