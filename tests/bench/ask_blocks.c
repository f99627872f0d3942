/* ask_blocks COUNT: a host that reads LFT blocks from its own switch as fast as it can, and prints
 * the answers a second. No SM takes part, so this is the speed of the wire. */
#include <stdio.h>
#include <stdlib.h>
#include <time.h>

#include <infiniband/umad.h>
#include <infiniband/umad_sm.h>

enum { IN_FLIGHT = 32, PERMISSIVE_LID = 0xffff, PATIENCE_MS = 2000 };

static double seconds(void)
{
    struct timespec now;

    clock_gettime(CLOCK_MONOTONIC, &now);
    return (double)now.tv_sec + (double)now.tv_nsec / 1e9;
}

static void ask(int port, int agent, void *umad, long number)
{
    *(struct umad_smp *)umad_get_mad(umad) =
        (struct umad_smp){.base_version = UMAD_BASE_VERSION,
                          .mgmt_class = UMAD_CLASS_SUBN_DIRECTED_ROUTE,
                          .class_version = 1,
                          .method = UMAD_METHOD_GET,
                          .hop_cnt = 1,
                          .tid = htobe64((uint64_t)number),
                          .attr_id = htobe16(UMAD_SM_ATTR_LINEAR_FT),
                          .dr_slid = PERMISSIVE_LID,
                          .dr_dlid = PERMISSIVE_LID,
                          .initial_path = {0, 1}};
    umad_set_addr(umad, PERMISSIVE_LID, 0, 0, 0);
    umad_send(port, agent, umad, sizeof(struct umad_smp), PATIENCE_MS, 0);
}

int main(int argc, char **argv)
{
    if (argc != 2)
        return 2;
    long total = strtol(argv[1], NULL, 0), asked = 0, answered = 0;
    int port = umad_open_port(NULL, 0);
    int agent = umad_register(port, UMAD_CLASS_SUBN_DIRECTED_ROUTE, 1, 0, NULL);
    void *umad = calloc(1, sizeof(ib_user_mad_t) + sizeof(struct umad_smp));
    double start = seconds();

    for (; answered < total; answered++) {
        for (; asked < total && asked < answered + IN_FLIGHT; asked++)
            ask(port, agent, umad, asked);
        if (umad_recv(port, umad, &(int){sizeof(struct umad_smp)}, PATIENCE_MS) < 0 ||
            umad_status(umad))
            break;
    }
    printf("%.0f\n", (double)answered / (seconds() - start));
    free(umad);
    return answered < total;
}
