name: codegen
build:
  cmake: zephyr
