"""The toolchain and the simulator."""
