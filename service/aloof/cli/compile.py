"""`aloof compile`."""

import click


@click.command("compile")
def compile_kernels() -> None:
    """Compile every detector now, as when building an image, so that no start or request has to wait for it."""
    from aloof.engine.jit import CACHE_FOLDER
    from aloof.engine.warm_up import load_catalogue, load_kernels

    load_kernels()
    load_catalogue()
    click.echo(f"Compiled into {CACHE_FOLDER}.")
