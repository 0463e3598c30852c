"""How the time and the memory of `build` grow with a source, in each direction.

python -m benchmarks.growth [CPU] [DIRECTION ...]
"""

import sys
import tempfile
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path

from scripts.timing import timed

_STEP = "x = rotl(x + {n}, 7) ^ y; y += x"


def _op(body: str, more: str = "") -> str:
    return f"export fn f(x: inout u32, y: inout u32{more}) {{\n{body}\n}}\n"


def _steps(count: int) -> str:
    return "\n".join(_STEP.format(n=n * n + 1) for n in range(count))


def _nested(depth: int) -> str:
    loops = "".join(f"for i{n} in 0..2 {{\n" for n in range(depth))
    return _op(loops + _steps(1) + "\n}" * depth)


def _calls(depth: int) -> str:
    head = "fn g{n}(x: inout u32, y: inout u32) {{ {body} }}\n"
    levels = (head.format(n=n + 1, body=f"g{n}(x, y); g{n}(y, x)") for n in range(depth))
    return head.format(n=0, body=_steps(1)) + "".join(levels) + _op(f"g{depth}(x, y)")


def _array(size: int) -> str:
    body = f"var t = a\nfor i in 0..{size} {{ a[i] = t[{size - 1} - i] ^ u8(x) }}"
    return _op(body, f", a: inout [u8; {size}]")


def _table(size: int) -> str:
    table = f"const T: [u8; {size}] = [u8(i * i % 251) for i in 0..{size}]\n"
    return table + _op(f"for i in 0..{size} {{ x = rotl(x, 1) + u32(T[i]) }}")


DIRECTIONS: dict[str, tuple[int, Callable[[int], str]]] = {
    "statements": (100, lambda count: _op(_steps(count))),
    "loops": (10, lambda count: _op(f"for i in 0..20 {{ {_steps(1)} }}\n" * count)),
    "nesting": (3, _nested),
    "calls": (3, _calls),
    "trips": (1000, lambda trips: _op(f"for i in 0..{trips} {{ {_steps(1)} }}")),
    "branches": (10, lambda count: _op(f"if n > 3 {{ {_steps(1)} }}\n" * count, ", n: public u8")),
    "array": (400, _array),
    "table": (1000, _table),
    "exports": (
        10,
        lambda count: "".join(_op(_steps(8)).replace("fn f", f"fn f{n}") for n in range(count)),
    ),
}
"""The usual size in each, and a source of any size."""


def rows(cpu: str, directions: Iterable[str]) -> Iterator[str]:
    yield "| Direction | Size | CPU seconds | MB | Ten times: CPU seconds | MB |"
    yield "|---|--:|--:|--:|--:|--:|"
    with tempfile.TemporaryDirectory() as folder:
        for direction in directions:
            usual, source = DIRECTIONS[direction]
            figures = []
            for size in (usual, 10 * usual):
                Path(folder, "f.cg").write_text(source(size))
                build = timed("build", f"{folder}/f.cg", "--cpu", cpu, "-o", folder)
                figures.append(f"{build.cpu_seconds:.1f} | {build.megabytes}")
            yield f"| {direction} | {usual:,} | {' | '.join(figures)} |"


if __name__ == "__main__":
    for row in rows(sys.argv[1] if sys.argv[1:] else "atmega1284p", sys.argv[2:] or DIRECTIONS):
        print(row, flush=True)
