"""The ranking of the library's ciphers beside FELICS's, for docs/figures.md."""

import os
import resource

from codegen.errors import CheckFailed
from codegen.options import OPTIMISATIONS
from codegen.tools.bench.entries import find_entries
from codegen.tools.bench.formats import as_markdown, describe_failure
from codegen.tools.bench.merit import Weights, make_report
from codegen.tools.bench.model import DEVICES
from codegen.tools.bench.runner import plan, run_jobs

SHOWN = ("block1", "block2", "stream1")


def section() -> str:
    jobs = plan(find_entries([], [], True), [], DEVICES, OPTIMISATIONS, [(), ("lookups",)])
    before = _child_seconds()
    done = {each.job: each for each in run_jobs(jobs, cached=False)}
    seconds = _child_seconds() - before
    if failed := next((each for each in done.values() if each.figures is None), None):
        raise CheckFailed(describe_failure(failed))
    report = make_report(
        [done[job] for job in jobs if job.scenario in SHOWN], DEVICES, Weights(), frozen=True
    )
    ahead = [
        f"{sum(row.merit < row.felics for row in ranking.rows if row.merit and row.felics)} of "
        f"{len(ranking.rows)} instances in `{ranking.scenario}`"
        for ranking in report.rankings
        if ranking.frozen
    ]
    return (
        "## Figure of merit\n\n`codegen bench --minima felics`; [benchmark.md](benchmark.md) has "
        "the method, and how it differs from FELICS's. "
        f"Ours is the lower for {' and '.join(ahead)}. "
        f"The whole suite is {len(jobs)} runs, and takes {seconds:.0f} CPU-seconds, shared among "
        f"the cores (here {os.cpu_count()}).\n\n{as_markdown(report)}"
    )


def _child_seconds() -> float:
    usage = resource.getrusage(resource.RUSAGE_CHILDREN)
    return usage.ru_utime + usage.ru_stime
