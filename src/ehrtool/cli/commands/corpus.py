"""`ehrtool corpus`: add, build, inspect and export corpora."""

__lazy_modules__ = ["ehrtool.corpora", "ehrtool.io"]

from collections import Counter
from collections.abc import Sequence
from dataclasses import asdict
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
from ehrtool.cli.commands import corpus_removal
from ehrtool.cli.options import Additions, DeviceOption, MultiValueCommand, Ref
from ehrtool.cli.output import JsonFlag, TerminalProgress, print_json, print_note, print_table
from ehrtool.cli.problems import print_problems, serialize_problem, warn_of_identifiers
from ehrtool.corpora import (
    Addition,
    Severity,
    Store,
    add_files,
    build_corpus,
    diff_corpora,
    export_records,
    split_corpus,
    summarize_corpus,
    trace_parents,
)
from ehrtool.errors import UsageError
from ehrtool.io import path_exists
from ehrtool.record import Split

app = typer.Typer()
commands = typer.Typer(help="Add, build, inspect and export corpora.", no_args_is_help=True)
commands.add_typer(corpus_removal.commands)
app.add_typer(commands, name="corpus")

Name = Annotated[str, typer.Argument(help="The corpus to write to.")]
Renames = Annotated[
    list[str] | None,
    typer.Option("--map", metavar="OLD=NEW", help="Rename a label; OLD= drops its spans."),
]
Update = Annotated[
    bool, typer.Option("--update", help="Replace the spans of stored records with the same text.")
]
KeepText = Annotated[bool, typer.Option("--keep-text", help="Do not de-identify the text.")]

_MAX_TABLE_ROWS = 10


@commands.command("add")
def run_add(
    name: Name,
    paths: Annotated[list[Path], typer.Argument(help="Files, directories or zips, in any format.")],
    split: Annotated[
        Split | None, typer.Option(case_sensitive=False, help="The split of all the records.")
    ] = None,
    column: Column = None,
    id_column: IdColumn = None,
    patient_column: PatientColumn = None,
    encoding: Encoding = None,
    whole_files: WholeFiles = False,
    renames: Renames = None,
    update: Update = False,
    json: JsonFlag = False,
) -> None:
    """Store files as a corpus, or add them to one. Splits that are not given are made leak-free."""
    if "/" in name or (Path(name).suffix[1:2].isalpha() and path_exists(name)):
        raise UsageError("the corpus's name comes first: ehrtool corpus add NAME PATH")
    headers = create_columns(column, id_column, patient_column)
    options = {"split": split, "renames": parse_label_map(renames), "update": update}
    with TerminalProgress() as progress:
        addition = add_files(
            Store(),
            name,
            paths,
            headers,
            progress,
            encoding=encoding,
            whole_files=whole_files,
            **options,
        )
    _report_addition(addition, json)


@commands.command("build", cls=MultiValueCommand)
def run_build(
    name: Name,
    base: Annotated[str, typer.Option(help="The corpus to start from; its dev and test are kept.")],
    sources: Additions,
    encoding: Encoding = None,
    whole_files: WholeFiles = False,
    renames: Renames = None,
    update: Update = False,
    json: JsonFlag = False,
) -> None:
    """Make a corpus from a base and more training records, without leaks and duplicates."""
    options = {"renames": parse_label_map(renames), "update": update}
    with TerminalProgress() as progress:
        addition = build_corpus(
            Store(),
            name,
            base,
            sources,
            progress,
            encoding=encoding,
            whole_files=whole_files,
            **options,
        )
    _report_addition(addition, json)


def _report_addition(addition: "Addition", json: bool) -> None:
    warn_of_identifiers(addition.added)
    if count := sum(not record.annotated for record in addition.added):
        print_note(
            f"note: {count} added records are unannotated. To annotate them: "
            f"ehrtool review {addition.corpus.name}, or ehrtool export-yedda"
        )
    print_addition(addition, json)


@commands.command("split")
def run_split(name: Name, json: JsonFlag = False) -> None:
    """Make the leak-free dev and test splits that a corpus lacks, from its gold records."""
    with TerminalProgress() as progress:
        corpus = split_corpus(Store(), name, progress)
    counts = {split.value: len(corpus.split(split)) for split in Split}
    if json:
        print_json({"corpus": corpus.ref, "splits": counts})
    else:
        print(f"{corpus.ref}: " + ", ".join(f"{count} {split}" for split, count in counts.items()))


@commands.command("list")
def run_list(json: JsonFlag = False) -> None:
    """List the corpora, each at its newest version."""
    store = Store()
    versions = store.list_latest_versions()
    if json:
        print_json({"corpora": [version.to_dict() for version in versions]})
    elif versions:
        rows = ([v.name, v.number, *v.counts.values(), v.time] for v in versions)
        print_table(["corpus", "version", *Split, "written"], rows)
    else:
        root = store.workspace.root
        print_note(f"There is no corpus in {root} yet. Add one with: ehrtool corpus add NAME PATH")


@commands.command("show")
def run_show(
    ref: Ref,
    record: Annotated[
        str | None, typer.Option(metavar="ID", help="Show the provenance of this record.")
    ] = None,
    json: JsonFlag = False,
) -> None:
    """Show a corpus's counts, sources and versions, or one record's lineage."""
    corpus = Store().load(ref)
    if record is not None:
        ancestors = trace_parents(corpus, record)
        lineage = [{"id": r.id, "split": r.split, **asdict(r.provenance)} for r in ancestors]
        if json:
            print_json({"corpus": corpus.ref, "lineage": lineage})
        else:
            keys = ["id", "split", "kind", "source", "operation", "deidentified", "time"]
            print_table(keys, ([entry[key] for key in keys] for entry in lineage))
        return
    summary, history = summarize_corpus(corpus), Store().list_history(corpus.ref)
    if json:
        details = {"nested": corpus.schema.nested, "history": [v.to_dict() for v in history]}
        print_json(history[-1].to_dict() | asdict(summary) | details)
        return
    counts = {"records": summary.splits, "characters": summary.characters, **summary.labels}
    kinds = ", ".join(f"{count} {kind}" for kind, count in summary.kinds.items())
    title = f"{corpus.ref}: {kinds or 'empty'}" + "; spans may nest" * corpus.schema.nested
    print_table(["", *Split], ([key, *row.values()] for key, row in counts.items()), title)
    _print_first_rows(["source", "records"], list(summary.sources.items()))
    print()
    rows = ([v.ref, sum(v.counts.values()), v.time, v.note] for v in history)
    print_table(["version", "records", "written", "by"], rows)


@commands.command("check")
def run_check(
    ref: Ref,
    model: Annotated[
        str | None,
        typer.Option(help="Rank likely label errors with this preset, or a model's settings."),
    ] = None,
    top: Annotated[int, typer.Option(min=1, help="How many likely errors to keep.")] = 200,
    out: Annotated[
        Path | None, typer.Option(metavar="FOLDER", help="Write them as a YEDDA batch.")
    ] = None,
    keep_text: KeepText = False,
    device: DeviceOption = "auto",
    json: JsonFlag = False,
) -> None:
    """Report overlap between splits, annotation rule violations, and likely label errors."""
    from ehrtool.annotate import check_batch_directory, validate_corpus

    if out and not model:
        raise UsageError("--out writes likely label errors, so it needs --model, such as fast.")
    if out:
        check_batch_directory(out)
    store = Store()
    corpus, suspects = store.load(ref), []
    with TerminalProgress() as progress:
        problems = validate_corpus(corpus, progress)
        if model:
            from ehrtool.annotate import find_label_errors, write_review

            suspects = find_label_errors(corpus, model, store.workspace, progress, device)[:top]
            if out and suspects:
                write_review(suspects, corpus, out, store.workspace, keep_text)
                print_note(f"Wrote {len(suspects)} likely errors to {out}, as suggestions.")
    counts = Counter(problem.kind for problem in problems)
    if json:
        entries = [serialize_problem(problem) for problem in problems]
        result = {"corpus": corpus.ref, "counts": counts, "problems": entries}
        print_json(result | ({"label_errors": [s.to_dict() for s in suspects]} if model else {}))
    else:
        summary = ", ".join(f"{count} {kind}" for kind, count in counts.items())
        print(f"{corpus.ref}: {summary or 'no problems'}")
        print_problems(problems)
        rows = [[s.record.id, s.kind, *s.describe_sides(), s.score] for s in suspects]
        _print_first_rows(["record", "likely error", "given", "proposed", "score"], rows)
    if any(problem.severity is Severity.ERROR for problem in problems):
        raise typer.Exit(1)


@commands.command("diff")
def run_diff(
    old: Annotated[str, typer.Argument(help="A corpus or version.")],
    new: Annotated[str, typer.Argument(help="The corpus or version to compare with it.")],
    json: JsonFlag = False,
) -> None:
    """Show which records were added, removed or changed between two corpora or versions."""
    before, after = Store().load(old), Store().load(new)
    diff = diff_corpora(before, after)
    ids = {"added": diff.added, "removed": diff.removed, "changed": diff.changed}
    counts = {change: len(ids[change]) for change in ids} | {"unchanged": diff.unchanged}
    if json:
        print_json({"old": before.ref, "new": after.ref, **counts, "ids": ids})
        return
    print(f"{before.ref} to {after.ref}: " + ", ".join(f"{n} {k}" for k, n in counts.items()))
    for change in ids:
        _print_first_rows([change], [[id] for id in ids[change]])


@commands.command("export")
def run_export(
    ref: Ref,
    split: Annotated[
        Split | None, typer.Option(case_sensitive=False, help="Only this split.")
    ] = None,
    format: Annotated[
        str,
        typer.Option(
            help="native, ccks, bio, bmes, bioes, brat, doccano, label-studio, hf or text."
        ),
    ] = "native",
    out: Annotated[
        Path | None, typer.Option(help="The file, or for brat and hf the directory, to write.")
    ] = None,
    json: JsonFlag = False,
) -> None:
    """Write a corpus to stdout or to files. The text is kept exactly, identifiers included."""
    if json and not out:
        raise UsageError("--json needs --out, as the records would share stdout with it.")
    history = Store().list_history(ref)
    ref = history[-1].ref
    with TerminalProgress() as progress:
        count = export_records(Store().stream(ref, split), format, out, progress, history)
    if json:
        print_json({"corpus": ref, "records": count, "out": out})
    elif out or not count:
        print_note(f"Wrote {count} records to {out or 'stdout'}, in the {format} format.")


def print_addition(addition: "Addition", json: bool) -> None:
    """Print `addition` as `json` or as tables, for any command that adds records."""
    corpus = addition.corpus
    if addition.overlap:
        print_note(
            f"warning: {len(addition.overlap)} records overlap a dev or test record of another "
            "split, which inflates scores. The splits are kept as given; to list the records: "
            f"ehrtool corpus check {corpus.name}"
        )
    if corpus.split(Split.DEV) and not corpus.split(Split.TEST):
        command = f"ehrtool corpus add {corpus.name} PATH --split test"
        print_note(f"{corpus.name} has no test split. Add one with: {command}")
    if json:
        print_json(addition.to_dict())
        return
    print(
        f"{corpus.ref if corpus.version else corpus.name}: added {len(addition.added)}, "
        + (f"updated {len(addition.updated)}, " if addition.updated else "")
        + (f"spans removed {count}, " if (count := addition.removed_span_count) else "")
        + f"duplicates {len(addition.duplicates)}, leaks {len(addition.leaks)}; now "
        + ", ".join(f"{len(corpus.split(split))} {split}" for split in Split)
    )
    for kind, refusals in ("leak", addition.leaks), ("duplicate", addition.duplicates):
        rows = [[r.record.location, r.reason, r.original.id] for r in refusals]
        _print_first_rows([kind, "reason", "record"], rows)


def _print_first_rows(header: Sequence[str], rows: Sequence[Sequence[object]]) -> None:
    if rows:
        print()
        print_table(header, rows[:_MAX_TABLE_ROWS])
    if len(rows) > _MAX_TABLE_ROWS:
        print(f"and {len(rows) - _MAX_TABLE_ROWS} more; --json lists all")


def parse_label_map(renames: list[str] | None) -> dict[str, str]:
    """Return each label's new name, from `renames`, the OLD=NEW values of --map."""
    pairs = [rename.partition("=") for rename in renames or ()]
    if not all(old and separator for old, separator, _ in pairs):
        raise UsageError("--map takes OLD=NEW to rename a label, or OLD= to drop its spans.")
    return {old.strip(): new.strip() for old, _, new in pairs}
