"""`codegen doctor`: which outside tools are there, and how to get the rest."""

from collections.abc import Iterator
from dataclasses import dataclass
from importlib.util import find_spec

from codegen.errors import ToolMissing
from codegen.target import Target, default_cpus, find_target

from .arguments import Cpu, Isa

_PACKAGES = (
    ("elftools", "pyelftools", "reads objects, for verify and bench"),
    ("z3", "z3-solver", "settles the hardest steps of a proof"),
    ("numpy", "numpy", "is needed by trails, leak and search"),
    ("numba", "numba", "is needed by trails, leak and search"),
    ("matplotlib", "matplotlib", "draws plots"),
)


@dataclass(frozen=True)
class _Finding:
    name: str
    place: str | None
    purpose: str
    install: str


def command(isa: Isa = None, cpu: Cpu = None) -> None:
    """Show which tools are there, and how to get the rest. `build` needs none of them."""
    targets = (
        [find_target(isa, cpu)] if isa or cpu else [find_target(isa) for isa in default_cpus()]
    )
    groups = {target.backend_name: list(_tools(target)) for target in targets}
    groups["python"] = [
        _Finding(
            package, "installed" if find_spec(module) else None, purpose, f"pip install {package}"
        )
        for module, package, purpose in _PACKAGES[: 2 if isa or cpu else None]
    ]
    missing = []
    for group, findings in groups.items():
        print(group)
        for finding in findings:
            state = "ok" if finding.place else "missing"
            print(f"  {state:8}{finding.name:23}{finding.place or f'it {finding.purpose}'}")
            if not finding.place:
                missing.append(finding)
    if missing:
        commands = dict.fromkeys(finding.install for finding in missing)
        names = dict.fromkeys(finding.name for finding in missing)
        raise ToolMissing(
            f"missing: {', '.join(names)}", hint="\n    ".join(["on Debian, run:", *commands])
        )


def _tools(target: Target) -> Iterator[_Finding]:
    tools = (*target.simulation.toolchain.TOOLS, *target.simulation.driver.TOOLS)
    for tool in dict.fromkeys(tools):
        yield _Finding(tool.name, tool.find(), tool.purpose, tool.install)
    # A simulator's driver may need a library as well, and only building it shows that.
    prepare = getattr(target.simulation.driver, "prepare", None)
    if prepare and all(tool.find() for tool in tools):
        name = f"{target.simulation.driver.NAME} driver"
        try:
            yield _Finding(name, str(prepare()), "", "")
        except ToolMissing:
            yield _Finding(name, None, "does not build", tools[-1].install)
