"""One file per command, each with a Typer `app`. Heavy imports wait until it runs."""
