// Make the library first:
//   codegen build poly1305.cg --arduino --self-test -o ~/Arduino/libraries
// For PlatformIO, give `-o lib` in the project's folder.
#include <poly1305.h>

void setup() {
  Serial.begin(115200);
  Serial.println(poly1305_selftest() == 0 ? "self-test passes" : "FAILED");

  uint8_t bytes[17] = {5};
  F h;
  F_from_bytes(&h, bytes);
  horner(&h, &h, &h, &h);  // (5 + 5) * 5
  F_to_bytes(bytes, &h);
  Serial.print("horner gives ");
  Serial.println(bytes[0]);
}

void loop() {}
