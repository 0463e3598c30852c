"""32-bit ARMv7-M and ARMv7E-M."""
