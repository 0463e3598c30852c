"""Runs the jobs on all cores, and remembers each result by the content that it came from."""

import contextlib
import hashlib
import json
import multiprocessing
import os
import signal
import tempfile
from collections.abc import Iterator, Sequence
from concurrent.futures import ProcessPoolExecutor, as_completed
from dataclasses import asdict, replace
from functools import cache
from importlib import import_module
from pathlib import Path

from codegen.check.programs import cache_folder
from codegen.errors import CodegenError, InputError, ToolMissing
from codegen.files import write_files
from codegen.front import nodes
from codegen.front.library import library_ops
from codegen.front.printer import show_program
from codegen.options import Options
from codegen.pipeline import load_program
from codegen.target import find_target

from .foreign import measure_foreign
from .model import SCENARIOS, Entry, Figures, Job, Result
from .native import measure_native


def plan(
    entries: Sequence[Entry],
    scenarios: Sequence[str],
    cpus: Sequence[str],
    opts: Sequence[str],
    policies: Sequence[tuple[str, ...]],
) -> list[Job]:
    """Of several `policies`, the later ones are tried only on entries that could gain by them."""
    return [
        Job(entry, scenario, cpu, opt, allow)
        for entry in entries
        for allow in (policies if len(policies) > 1 and _uses_tables(entry) else policies[:1])
        for scenario in scenarios or SCENARIOS
        if scenario.startswith(entry.kind)
        for cpu in cpus
        for opt in opts
    ]


def _uses_tables(entry: Entry) -> bool:
    if entry.foreign:
        return False
    ops = (
        []
        if entry.sources
        else [
            op
            for op in library_ops()
            if op
            in (
                entry.name,
                f"{entry.name}_xor",
                f"{entry.name}_expand",
                f"{entry.name}_encrypt",
                f"{entry.name}_decrypt",
            )
        ]
    )
    try:
        strict, loose = (
            load_program(entry.sources, ops, find_target("avr"), Options(allow=allow))
            for allow in (frozenset[str](), frozenset({"lookups"}))
        )
    except InputError:
        return True
    return show_program(strict) != show_program(loose) or any(
        function.schedule.get("tabulate")
        or any(
            isinstance(expr, nodes.Op) and expr.op == "lookup"
            for statement in nodes.walk(function.body)
            for top in nodes.expressions(statement)
            for expr in nodes.subexpressions(top)
        )
        for function in strict.functions.values()
    )


def measure(job: Job) -> Result:
    try:
        with tempfile.TemporaryDirectory() as folder:
            how = measure_foreign if job.entry.foreign else measure_native
            return Result(job, how(job, Path(folder)))
    except ToolMissing:
        raise
    except CodegenError as error:
        return Result(job, error=" ".join(str(error).replace("error: ", "", 1).split()))
    except Exception as error:  # even a fault of the compiler's must not end the other runs
        return Result(job, error=f"internal error: {type(error).__name__}: {error}")


@cache
def _compiler_digest(cpu: str) -> str:
    """Of the compiler, its library, and the backend for one CPU."""
    grammars = Path(import_module("codegen.grammars").__file__ or "").parent
    roots = [Path(__file__).parents[2], grammars, find_target(cpu=cpu).backend.folder]
    digest = hashlib.sha256()
    for root in roots:
        for path in sorted(root.rglob("*")):
            if path.is_file() and "__pycache__" not in path.parts:
                digest.update(path.relative_to(root).as_posix().encode() + path.read_bytes())
    return digest.hexdigest()


def _cache_file(job: Job) -> Path:
    tools: list[object] = []
    if job.entry.foreign:
        found = (tool.find() for tool in find_target(cpu=job.cpu).simulation.toolchain.TOOLS)
        tools = [(path, os.stat(path).st_mtime) for path in found if path]
    content = (_compiler_digest(job.cpu), tools, replace(job, entry=replace(job.entry, sources=())))
    return cache_folder() / "bench" / f"{hashlib.sha256(repr(content).encode()).hexdigest()}.json"


def _remembered(job: Job) -> Result | None:
    try:
        return Result(job, Figures(**json.loads(_cache_file(job).read_text())))
    except (OSError, ValueError, TypeError):
        return None


def run_jobs(
    jobs: Sequence[Job], workers: int | None = None, cached: bool = True
) -> Iterator[Result]:
    """Results as they come. A failure is not remembered."""
    pending = []
    for job in jobs:
        if cached and (result := _remembered(job)):
            yield result
        else:
            pending.append(job)
    with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as scratch:
        pool = ProcessPoolExecutor(workers, initializer=_start_worker, initargs=(scratch,))
        try:
            for future in as_completed([pool.submit(measure, job) for job in pending]):
                result = future.result()
                if result.figures:
                    with contextlib.suppress(
                        InputError
                    ):  # a cache that cannot be written is no loss
                        write_files({_cache_file(result.job): json.dumps(asdict(result.figures))})
                yield result
        finally:
            # Nothing waits for a running job, so there is no wait for a second Ctrl-C to break.
            for worker in multiprocessing.active_children():
                worker.kill()
            pool.shutdown(cancel_futures=True)


def _start_worker(scratch: str) -> None:
    """The parent takes Ctrl-C, and removes what a killed worker leaves in `scratch`."""
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    tempfile.tempdir = scratch
