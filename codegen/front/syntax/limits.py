"""The limits on a source. Each is far above real use, and keeps a refusal quick."""

SOURCE_BYTES = 1 << 20
NESTING = 100  # brackets and braces
EXPRESSION_DEPTH = 2_000  # operators in one chain
CONSTANT_BITS = 16_384
WORD_BITS = 4_096
OBJECT_ITEMS = 65_536  # words and elements in one array or struct
EXPANSION = 100_000  # expressions made by `const for`, comprehensions and generic functions
CALL_DEPTH = 64
EVALUATION_STEPS = 50_000_000  # operations run at compile time
