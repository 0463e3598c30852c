"""What a function costs, in the words that banners, headers and `build` all use."""

from codegen.machine.code import Compiled


def cycles_of(function: Compiled, separator: str = "") -> str:
    if function.counted:
        return format(function.counted, separator)
    if function.exact:
        return f"{function.cycles:{separator}} cycles"
    return "cycles as public data decides"


def figures_of(function: Compiled) -> str:
    figures = [
        cycles_of(function),
        f"{function.flash} bytes of flash",
        f"{function.stack} bytes of stack",
    ]
    if function.masked_cycles:
        figures.append(f"interrupts masked for at most {function.masked_cycles}")
    return ", ".join(figures)
