"""The instructions: their records, meaning, text and cycles."""
