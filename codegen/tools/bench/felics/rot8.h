#ifndef ROT8_H
#define ROT8_H

#include "rotations.h"

ROTATIONS(8, 1) ROTATIONS(8, 2) ROTATIONS(8, 3) ROTATIONS(8, 4)

#endif
