/* Preloaded into an SM, this counts the SMPs that it sends, in the file named by SMP_COUNTS. */
#include <dlfcn.h>
#include <fcntl.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <time.h>

#include <infiniband/umad.h>
#include <infiniband/umad_sm.h>

/* In the order in which lab.py reads them. Times are nanoseconds of CLOCK_MONOTONIC. */
enum { SMPS, TABLE_WRITES, LFT_WRITES, WRITTEN_AT, LFT_WRITTEN_AT, COUNTS };

static _Atomic uint64_t *counts;
static __typeof__(umad_send) *real_send;

__attribute__((constructor)) static void map_counts(void)
{
    const char *path = getenv("SMP_COUNTS");

    real_send = dlsym(RTLD_NEXT, "umad_send");
    counts = mmap(NULL, COUNTS * sizeof(*counts), PROT_READ | PROT_WRITE, MAP_SHARED,
                  path ? open(path, O_RDWR) : -1, 0);
    if (counts == MAP_FAILED)
        abort();
}

static bool is_table(unsigned attribute)
{
    return attribute == UMAD_SM_ATTR_GUID_INFO ||
           (attribute >= UMAD_SM_ATTR_PKEY_TABLE && attribute <= UMAD_SM_ATTR_MCAST_FT);
}

static void count(const struct umad_smp *smp)
{
    struct timespec now;

    counts[SMPS]++;
    if (smp->method != UMAD_METHOD_SET)
        return;
    clock_gettime(CLOCK_MONOTONIC, &now);
    counts[WRITTEN_AT] = (uint64_t)now.tv_sec * 1000000000 + (uint64_t)now.tv_nsec;
    counts[TABLE_WRITES] += is_table(be16toh(smp->attr_id));
    if (be16toh(smp->attr_id) == UMAD_SM_ATTR_LINEAR_FT) {
        counts[LFT_WRITES]++;
        counts[LFT_WRITTEN_AT] = counts[WRITTEN_AT];
    }
}

int umad_send(int portid, int agentid, void *umad, int length, int timeout_ms, int retries)
{
    const struct umad_smp *smp = (const void *)((ib_user_mad_t *)umad)->data;

    if (smp->mgmt_class == UMAD_CLASS_SUBN_DIRECTED_ROUTE &&
        be16toh(smp->attr_id) != UMAD_SM_ATTR_SM_INFO)
        count(smp);
    return real_send(portid, agentid, umad, length, timeout_ms, retries);
}
