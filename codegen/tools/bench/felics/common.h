/* FELICS declares its test driver here. An implementation needs none of it. */
#include "cipher.h"
