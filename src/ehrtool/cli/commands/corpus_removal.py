"""`ehrtool corpus remove` and `ehrtool corpus erase`."""

__lazy_modules__ = ["ehrtool.annotate", "ehrtool.corpora", "ehrtool.erasure"]

from functools import partial
from typing import Annotated

import typer

from ehrtool.annotate import ReviewState
from ehrtool.cli.confirmation import YesFlag, confirm_deletion, is_interactive
from ehrtool.cli.options import Ref
from ehrtool.cli.output import JsonFlag, TerminalProgress, print_json, print_note
from ehrtool.corpora import Store
from ehrtool.erasure import Erasure, erase_records

commands = typer.Typer()

_MAX_LISTED_IDS = 10


@commands.command("remove")
def run_remove(
    name: Annotated[str, typer.Argument(help="The corpus to delete, with all its versions.")],
    records: Annotated[
        list[str] | None,
        typer.Option("--record", metavar="ID", help="Only omit this record from a new version."),
    ] = None,
    yes: YesFlag = False,
    json: JsonFlag = False,
) -> None:
    """Delete a corpus, or some of its records. Corpora built on it keep their records."""
    if records:
        ref = Store().remove_records(name, records).ref
        result = {"corpus": ref, "removed": len(set(records))}
        message = f"{ref}: removed {result['removed']}. Earlier versions still contain them."
        message += " To delete them everywhere: ehrtool corpus erase"
    else:
        last = Store().remove(name, dry_run=True)
        print_note(
            f"This deletes every version of {name}, up to {last.ref} with its "
            f"{sum(last.counts.values())} records."
        )
        if dependents := Store().list_dependents(name):
            print_note(f"Corpora built on it keep its records: {', '.join(dependents)}.")
        if (state_path := ReviewState(Store().workspace, name).path).exists():
            print_note(f"Its review, with de-identified text and annotations, stays: {state_path}")
        if is_interactive() and not yes:
            confirm_deletion()
        last = Store().remove(name)
        result = {"removed": name}
        message = f"Removed {name} and its {sum(last.counts.values())} records, up to {last.ref}."
    if json:
        print_json(result)
    else:
        print(message)


@commands.command("erase")
def run_erase(
    ref: Ref,
    patients: Annotated[
        list[str] | None,
        typer.Option("--patient", metavar="KEY", help="Erase every record of this patient."),
    ] = None,
    records: Annotated[
        list[str] | None, typer.Option("--record", metavar="ID", help="Erase this record.")
    ] = None,
    dry_run: Annotated[bool, typer.Option("--dry-run", help="Only show what would go.")] = False,
    yes: YesFlag = False,
    json: JsonFlag = False,
) -> None:
    """Erase patients or records from every version and corpus, and list what was made from them."""
    with TerminalProgress() as progress:
        erase = partial(
            erase_records, ref, patients=patients or (), records=records or (), progress=progress
        )
        if is_interactive() and not (yes or dry_run):
            print_note(_describe_erasure(erase(dry_run=True)))
            confirm_deletion()
        erasure = erase(dry_run=dry_run)
    if json:
        print_json(erasure.to_dict())
    else:
        print(_describe_erasure(erasure))
    if not (dry_run or erasure.compacted):
        raise typer.Exit(1)


def _describe_erasure(erasure: "Erasure") -> str:
    def format_versions(ids_by_ref: dict[str, list[str]]) -> list[str]:
        return [
            f"  {ref}: {len(ids)} records ({', '.join(ids[:_MAX_LISTED_IDS])}"
            + (", ...)" if len(ids) > _MAX_LISTED_IDS else ")")
            for ref, ids in ids_by_ref.items()
        ]

    lines = ["To erase:" if erasure.dry_run else "Erased:", *format_versions(erasure.erased)]
    lines += (f"  the review of {name}: {count} records" for name, count in erasure.reviews.items())
    if erasure.kept:
        lines.append(
            "Kept, with the same text under another key, or the key in an unrelated corpus:"
        )
        lines += format_versions(erasure.kept)
    if not erasure.artifacts:
        lines.append("No model, encoder, cached run or batch of this workspace was made from them.")
    else:
        lines.append("Made from them, and for you to delete or edit:")
        lines += (f"  {a.kind} {a.name}: {a.reason}" for a in erasure.artifacts)
    return "\n".join(lines)
