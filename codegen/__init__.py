"""A compiler for cryptographic kernels on microcontrollers. `codegen.api` is its interface."""
