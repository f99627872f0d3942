/* Allocation that cannot fail. Out of memory the process aborts, and a standby takes over. */
#pragma once

#include <stddef.h>
#include <stdlib.h>
#include <string.h>

void *xcalloc(size_t count, size_t size) __attribute__((returns_nonnull));
void *xrealloc(void *memory, size_t count, size_t size) __attribute__((returns_nonnull));
void *xmemdup(const void *bytes, size_t size) __attribute__((returns_nonnull));
char *xstrdup(const char *text) __attribute__((returns_nonnull));
char *xasprintf(const char *format, ...) __attribute__((format(printf, 1, 2), returns_nonnull));

#define NEW(type) ((type *)xcalloc(1, sizeof(type)))
#define NEW_ARRAY(type, count) ((type *)xcalloc(count, sizeof(type)))
#define COUNT_OF(array) (sizeof(array) / sizeof((array)[0]))

/* A growing array, empty when zeroed. Its owner frees `items`. Pushing moves the items. */
#define VECTOR(type)                                                                               \
    struct {                                                                                       \
        type *items;                                                                               \
        size_t count, capacity;                                                                    \
    }

void *vector_make_room(void *items, size_t count, size_t *capacity, size_t size)
    __attribute__((returns_nonnull));

#define PUSH(vector, ...)                                                                          \
    do {                                                                                           \
        (vector).items = vector_make_room((vector).items, (vector).count, &(vector).capacity,      \
                                          sizeof(__typeof__(*(vector).items)));                    \
        (vector).items[(vector).count] = (__VA_ARGS__);                                            \
        (vector).count++;                                                                          \
    } while (0)

/* Points `item` at each element in turn. */
#define EACH(item, vector)                                                                         \
    for (__typeof__(*(vector).items) *item = (vector).items;                                       \
         item && item < (vector).items + (vector).count; item++)

#define SORT(vector, compare)                                                                      \
    do {                                                                                           \
        if ((vector).count)                                                                        \
            qsort((vector).items, (vector).count, sizeof(__typeof__(*(vector).items)), compare);   \
    } while (0)

/* In a sorted vector: the index of the first `item` for which `is_before` is false, or the count.
 */
#define FIRST_NOT(item, vector, is_before)                                                         \
    ({                                                                                             \
        size_t low_ = 0;                                                                           \
        for (size_t high_ = (vector).count; low_ < high_;) {                                       \
            const __typeof__(*(vector).items) *item = &(vector).items[(low_ + high_) / 2];         \
            if (is_before)                                                                         \
                low_ = (low_ + high_) / 2 + 1;                                                     \
            else                                                                                   \
                high_ = (low_ + high_) / 2;                                                        \
        }                                                                                          \
        low_;                                                                                      \
    })

/* -1, 0 or 1, for qsort. */
#define COMPARE(a, b) (((a) > (b)) - ((a) < (b)))
