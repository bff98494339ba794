#include "base/json_bytes.h"

#ifdef __SSE2__

enum { LANES = 16, BLOCK = 64 };

/* A bit for each byte of a block. */
struct block {
    uint64_t quotes, backslashes;
    uint64_t letters; /* of the usual escapes */
    uint64_t unusual; /* controls, and bytes from 0x80 up */
};

static inline __m128i equal(__m128i bytes, char byte)
{
    return _mm_cmpeq_epi8(bytes, _mm_set1_epi8(byte));
}

static inline uint64_t bits(__m128i flags, int shift)
{
    return (uint64_t)_mm_movemask_epi8(flags) << shift;
}

static inline struct block classify(const char *at, bool checking)
{
    struct block block = {0};
#pragma GCC unroll 4
    for (int i = 0; i < BLOCK; i += LANES) {
        __m128i bytes = _mm_loadu_si128((const __m128i *)(at + i));
        block.quotes |= bits(equal(bytes, '"'), i);
        block.backslashes |= bits(equal(bytes, '\\'), i);
        if (checking) {
            block.letters |= bits(equal(bytes, 'n') | equal(bytes, 't') | equal(bytes, 'r'), i);
            block.unusual |= bits(_mm_cmplt_epi8(bytes, _mm_set1_epi8(' ')), i);
        }
    }
    return block;
}

/* A byte is escaped if it follows an odd number of backslashes, so its position differs in parity
 * from that of their first. Adding a run's first bit to the run clears it, which picks out the runs
 * that start at an odd position. */
static inline uint64_t find_escaped(uint64_t backslashes)
{
    const uint64_t odd = 0xAAAAAAAAAAAAAAAA;
    uint64_t firsts = backslashes & ~(backslashes << 1);
    uint64_t from_even = backslashes & (backslashes + (firsts & odd));
    uint64_t from_odd = backslashes & ~from_even;
    return (from_even << 1 & odd) | (from_odd << 1 & ~odd);
}

const char *json_skip_blocks(const char *at, const char *end, bool checking)
{
    while (end - at >= BLOCK) {
        struct block block = classify(at, checking);
        uint64_t escaped = find_escaped(block.backslashes), stops = block.quotes & ~escaped;
        if (checking)
            stops |= block.unusual |
                     (escaped & ~(block.quotes | block.backslashes | block.letters)) >> 1;
        if (stops)
            return at + __builtin_ctzll(stops);
        /* An escape that starts in the last byte is left to the next block. */
        if (__builtin_expect((int64_t)(block.backslashes & ~escaped) < 0, 0))
            at--;
        at += BLOCK;
    }
    return at;
}

#else

const char *json_skip_blocks(const char *at, const char *end, bool checking)
{
    (void)end;
    (void)checking;
    return at;
}

#endif
