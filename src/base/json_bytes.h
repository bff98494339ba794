/* The inner loops that the scanner and the span reader share. */
#ifndef BASE_JSON_BYTES_H
#define BASE_JSON_BYTES_H

#include "base/str.h"

#ifdef __SSE2__
#include <emmintrin.h>
#endif

static inline bool json_is_space(char byte)
{
    return byte == ' ' || byte == '\n' || byte == '\r' || byte == '\t';
}

/* Skips the bytes that stand for themselves in a string: all ASCII but controls, '"' and '\'. */
static inline const char *json_skip_plain(const char *at, const char *end)
{
#ifdef __SSE2__
    for (; end - at >= 16; at += 16) {
        __m128i bytes = _mm_loadu_si128((const __m128i *)at);
        /* The comparison is signed, so it catches bytes from 0x80 up as well. */
        __m128i special = _mm_or_si128(_mm_cmplt_epi8(bytes, _mm_set1_epi8(' ')),
                                       _mm_or_si128(_mm_cmpeq_epi8(bytes, _mm_set1_epi8('"')),
                                                    _mm_cmpeq_epi8(bytes, _mm_set1_epi8('\\'))));
        unsigned found = (unsigned)_mm_movemask_epi8(special);
        if (found)
            return at + __builtin_ctz(found);
    }
#endif
    while (at < end && (signed char)*at >= ' ' && *at != '"' && *at != '\\')
        at++;
    return at;
}

/* From between two characters of a string, skips whole blocks of 64 bytes, escapes and all, and
 * stops between two characters again, at the closing quote or before. With `checking` it also stops
 * at whatever is not plainly valid. Text such as source code has an escape every few bytes, and
 * stopping at each would cost a mispredicted branch. */
const char *json_skip_blocks(const char *at, const char *end, bool checking);

#endif
