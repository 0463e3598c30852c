"""Compiles a source that a test gives as text, and checks it against the oracle in a simulator."""

from pathlib import Path
from tempfile import TemporaryDirectory

from codegen.check.simulate.compare import check_op
from codegen.check.subject import prepare
from codegen.options import Options
from codegen.target import find_target


def verify_text(
    text: str, cpu: str, options: Options | None = None, ops=(), count: int = 8
) -> None:
    target, options = find_target(cpu=cpu), options or Options()
    with TemporaryDirectory() as folder:
        path = Path(folder, "k.cg")
        path.write_text(text)
        subject = prepare([path], list(ops), target, options, Path(folder), None)
        for function in subject.ops:
            report = check_op(
                subject.image, function, options, count, 1, subject.promises[function.name]
            )
            assert report.failure is None, f"{function.name}: {report.failure.problems}\n{text}"
