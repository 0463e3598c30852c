"""The one target that is not a CPU."""

from codegen.target import Part

PARTS = [Part("c", "c", "c")]
DEFAULTS = {"c": "c"}
