"""Goes once the pipeline uses FormulaCompiler."""

from .frequency import mark_cold as mark_cold
