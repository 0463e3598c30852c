"""A compiler for cryptographic kernels on microcontrollers."""
