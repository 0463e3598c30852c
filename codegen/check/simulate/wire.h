/* The records that driver.py exchanges with a simulator's C driver, little-endian. */
#include <stdint.h>

#define PAINT 0xA5
#define NONE 0xFFFFFFFFu

enum fault { RETURNED, HUNG, CRASHED, OVERFLOWED };

/* Followed by `load` bytes for the start of the arena. */
struct step {
    uint32_t entry, interrupts, base, length, load;
    uint32_t registers[32];
};

/* Followed, unless there is a fault, by `depth` bytes of stack and then the arena. */
struct reply {
    uint32_t fault, interrupts;
    int32_t imbalance;
    uint32_t cycles;
    uint32_t address; /* of a stray write, or of the instruction that faulted */
    uint32_t depth;
    uint32_t registers[32];
};
