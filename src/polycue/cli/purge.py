"""`polycue purge`: remove a participant from a study."""

from pathlib import Path

import click


@click.command("purge")
@click.argument("subject")
@click.option(
    "--remote", "remote_names", metavar="NAME", multiple=True, help="Also delete from this remote."
)
def purge_participant(subject: str, remote_names: tuple[str, ...]) -> None:
    """Delete all that polycue made from SUBJECT, and leave them out of later runs.

    Keeps the other subjects' features. Deletes no raw data and none of your own files, but lists
    what is left to do.
    """
    from polycue.purge.subject import purge_subject

    click.echo("\n".join(purge_subject(Path.cwd(), subject, remote_names)))
