/* The names that an implementation written for FELICS expects of its framework.
 * `codegen bench` defines one of AVR, MSP and ARM, and SCENARIO. */
#ifndef CIPHER_H
#define CIPHER_H

#define SCENARIO_0 0
#define SCENARIO_1 1
#define SCENARIO_2 2

#define MEASURE_CYCLE_COUNT_DISABLED 0
#define MEASURE_CYCLE_COUNT_ENABLED 1
#define MEASURE_CYCLE_COUNT MEASURE_CYCLE_COUNT_DISABLED

#define ALIGN_AVR_BOUNDRY 2
#define ALIGN_MSP_BOUNDRY 2
#define ALIGN_ARM_BOUNDRY 8

#ifndef __ASSEMBLER__
#include <stdint.h>

#if defined(ALIGNED)
#elif defined(ARM)
#define ALIGNED __attribute__((aligned(8)))
#else
#define ALIGNED __attribute__((aligned(2)))
#endif

#ifndef NAKED
#define NAKED __attribute__((naked))
#endif

#define OPTIMIZATION_LEVEL_0 __attribute__((optimize("O0")))
#define OPTIMIZATION_LEVEL_1 __attribute__((optimize("O1")))
#define OPTIMIZATION_LEVEL_2 __attribute__((optimize("O2")))
#define OPTIMIZATION_LEVEL_3 __attribute__((optimize("O3")))

#ifdef AVR
#include <avr/pgmspace.h>
#define BENCH_FLASH PROGMEM
#define BENCH_READ(how, x) pgm_read_##how(&(x))
#else
#define BENCH_FLASH
#define BENCH_READ(how, x) (x)
#endif

#define RAM_DATA_BYTE uint8_t ALIGNED
#define RAM_DATA_WORD uint16_t ALIGNED
#define RAM_DATA_DOUBLE_WORD uint32_t ALIGNED
#define READ_RAM_DATA_BYTE(x) (x)
#define READ_RAM_DATA_WORD(x) (x)
#define READ_RAM_DATA_DOUBLE_WORD(x) (x)

#define ROM_DATA_BYTE const BENCH_FLASH RAM_DATA_BYTE
#define ROM_DATA_WORD const BENCH_FLASH RAM_DATA_WORD
#define ROM_DATA_DOUBLE_WORD const BENCH_FLASH RAM_DATA_DOUBLE_WORD
#define READ_ROM_DATA_BYTE(x) BENCH_READ(byte, x)
#define READ_ROM_DATA_WORD(x) BENCH_READ(word, x)
#define READ_ROM_DATA_DOUBLE_WORD(x) BENCH_READ(dword, x)

#if SCENARIO == SCENARIO_2
#define BENCH_KEY(how, x) BENCH_READ(how, x)
#else
#define BENCH_KEY(how, x) (x)
#endif
#define READ_ROUND_KEY_BYTE(x) BENCH_KEY(byte, x)
#define READ_ROUND_KEY_WORD(x) BENCH_KEY(word, x)
#define READ_ROUND_KEY_DOUBLE_WORD(x) BENCH_KEY(dword, x)

#ifdef BENCH_STREAM
void Setup(uint8_t *state, uint8_t *key, uint8_t *iv);
void Encrypt(uint8_t *state, uint8_t *stream, uint16_t length);
#else
void RunEncryptionKeySchedule(uint8_t *key, uint8_t *roundKeys);
void RunDecryptionKeySchedule(uint8_t *key, uint8_t *roundKeys);
void Encrypt(uint8_t *block, uint8_t *roundKeys);
void Decrypt(uint8_t *block, uint8_t *roundKeys);
#endif

#endif
#endif
