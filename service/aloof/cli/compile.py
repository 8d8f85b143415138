"""`aloof compile`."""

from concurrent.futures import ProcessPoolExecutor

import click


@click.command("compile")
def compile_kernels() -> None:
    """Compile every detector now, as when building an image, so that no start or request has to wait for it."""
    from aloof.engine.jit import CACHE_FOLDER
    from aloof.engine.warm_up import load_catalogue, load_kernels
    from aloof.formats.read import load_format_kernels
    from aloof.formats.wire import load_wire_kernels

    with ProcessPoolExecutor(2) as pool:
        for work in [
            pool.submit(load) for load in (load_kernels, load_catalogue, load_format_kernels, load_wire_kernels)
        ]:
            work.result()
    (CACHE_FOLDER / "catalogue").touch()  # Or the next start would load it all again in a second process.
    click.echo(f"Compiled into {CACHE_FOLDER}.")
