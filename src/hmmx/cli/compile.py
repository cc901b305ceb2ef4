"""`hmmx compile`: compile every kernel ahead of its first use."""


def compile_kernels() -> None:
    """Compile everything now, as for a container image. It takes a few minutes.

    The code is for this kind of processor. It is kept beside the package, or in NUMBA_CACHE_DIR.
    """
    from hmmx.precompile import tasks
    from hmmx.progress import progress

    with progress("Compiling", len(waiting := tasks())) as update:
        for task in waiting:
            task()
            update(advance=1)
