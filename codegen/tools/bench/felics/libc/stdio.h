/* Implementations include this for their debugging, which is off. */
#include <stddef.h>
