/* An implementation's test_vectors.c defines expectedKey, expectedPlaintext, expectedCiphertext
 * and, for a stream cipher, expectedIV. */
#include <stdint.h>

#include "constants.h"
