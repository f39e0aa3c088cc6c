"""`polycue params`: the reference of every parameter."""

import click


@click.command()
@click.argument("prefix", default="")
def params(prefix: str) -> None:
    """List every parameter, or those under PREFIX (such as models.tcn)."""
    from polycue.config.reference import render_reference

    click.echo(render_reference(prefix))
