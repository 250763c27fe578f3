"""`ehrtool deid`."""

import json
from pathlib import Path
from typing import Annotated

import typer

from ehrtool.cli.columns import (
    Column,
    Encoding,
    IdColumn,
    PatientColumn,
    WholeFiles,
    create_columns,
)
from ehrtool.cli.options import Scheduler, SourceArgument
from ehrtool.cli.output import JsonFlag, TerminalProgress, print_json, print_note

app = typer.Typer()


@app.command("deid")
def deidentify_source(
    source: SourceArgument,
    out: Annotated[
        Path | None,
        typer.Option(help="Write a copy of the same kind to this new file or directory."),
    ] = None,
    column: Column = None,
    id_column: IdColumn = None,
    patient_column: PatientColumn = None,
    encoding: Encoding = None,
    whole_files: WholeFiles = False,
    independent_lines: Annotated[
        bool,
        typer.Option(
            "--independent-lines", help="Give each line of plain text its own surrogates and shift."
        ),
    ] = False,
    mask: Annotated[
        bool, typer.Option("--mask", help="Write typed placeholders, not surrogates.")
    ] = False,
    strict: Annotated[
        bool,
        typer.Option(
            "--strict", help="Replace unlikely candidates too, and so more clinical terms."
        ),
    ] = False,
    names: Annotated[
        list[Path] | None, typer.Option(help="A file of names to replace wherever they occur.")
    ] = None,
    keep: Annotated[list[Path] | None, typer.Option(help="A file of terms to preserve.")] = None,
    audit: Annotated[
        Path | None,
        typer.Option(
            help="Write the kind and offsets of each identifier and candidate to this file."
        ),
    ] = None,
    scheduler: Scheduler = None,
) -> None:
    """Replace the identifiers in notes, records, tables or a directory."""
    from ehrtool.corpora import Store, find_source
    from ehrtool.deid import (
        Deidentifier,
        FileOptions,
        deidentify_files,
        read_terms,
        write_deidentified_copy,
    )

    deidentifier = Deidentifier(
        mask=mask,
        strict=strict,
        names=[term for path in names or () for term in read_terms(path)],
        keep=[term for path in keep or () for term in read_terms(path)],
    )
    columns = create_columns(column, id_column, patient_column)
    options = FileOptions(columns, encoding, whole_files, independent_lines, audit, scheduler)
    with TerminalProgress() as progress:
        path = find_source(Store(), source, progress)
        if out:
            write_deidentified_copy(path, out, deidentifier, options, progress)
            return
        for line in deidentify_files(path, deidentifier, options, progress):
            print(line)


@app.command("deid-draft")
def draft_identifiers(
    source: SourceArgument,
    column: Column = None,
    encoding: Encoding = None,
    whole_files: WholeFiles = False,
) -> None:
    """Print notes unchanged, with their identifiers as spans, to correct for deid-train."""
    from ehrtool.corpora import Store, find_source, read_records, to_native
    from ehrtool.deid import Deidentifier

    with TerminalProgress() as progress:
        records = read_records(
            find_source(Store(), source, progress),
            ignore_spans=True,
            columns=create_columns(column, None, None),
            encoding=encoding,
            whole_files=whole_files,
            progress=progress,
        )
        for record in map(Deidentifier().label_identifiers, records):
            print(json.dumps(to_native(record), ensure_ascii=False))


@app.command("deid-train")
def train_deidentifier(source: SourceArgument, as_json: JsonFlag = False) -> None:
    """Train the de-identifier's tagger further on notes whose identifiers are marked."""
    from ehrtool.corpora import Store, find_source, read_records
    from ehrtool.deid import train_tagger

    with TerminalProgress() as progress:
        records = read_records(find_source(Store(), source, progress), progress=progress)
        result = train_tagger(records, progress=progress)
    missed, false = result.missed_counts, result.false_counts
    if as_json:
        counts = {"records": result.record_count, "missed": missed, "false": false}
        print_json({"tagger": result.path} | counts)
        return
    print(result.path)
    print_note(
        f"In the {result.record_count:,} training notes, missed identifiers went from "
        f"{missed[0]:,} to {missed[1]:,}, and false ones from {false[0]:,} to {false[1]:,}. "
        "Every command in this workspace now uses this tagger. To undo that, delete the file."
    )
