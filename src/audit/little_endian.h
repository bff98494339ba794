/* Numbers as they are stored, at any alignment. */
#ifndef AUDIT_LITTLE_ENDIAN_H
#define AUDIT_LITTLE_ENDIAN_H

#include <endian.h>
#include <stdint.h>
#include <string.h>

static inline void store_32(char *at, uint32_t number)
{
    number = htole32(number);
    memcpy(at, &number, sizeof number);
}

static inline void store_64(char *at, int64_t number)
{
    uint64_t stored = htole64((uint64_t)number);
    memcpy(at, &stored, sizeof stored);
}

static inline uint32_t load_32(const char *at)
{
    uint32_t stored;
    memcpy(&stored, at, sizeof stored);
    return le32toh(stored);
}

static inline int64_t load_64(const char *at)
{
    uint64_t stored;
    memcpy(&stored, at, sizeof stored);
    return (int64_t)le64toh(stored);
}

#endif
