/* ask_paths SM_LID TOP_LID COUNT: a host that asks for paths from its SM's LID as fast as it can,
 * and prints the right answers a second. */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

#include <infiniband/umad.h>
#include <infiniband/umad_sa.h>

enum { IN_FLIGHT = 32, DLID_AT = 40, BY_LIDS = 0x30, PATIENCE_MS = 2000 };

static double seconds(void)
{
    struct timespec now;

    clock_gettime(CLOCK_MONOTONIC, &now);
    return (double)now.tv_sec + (double)now.tv_nsec / 1e9;
}

int main(int argc, char **argv)
{
    if (argc != 4)
        return 2;
    long sm = strtol(argv[1], NULL, 0), top = strtol(argv[2], NULL, 0),
         total = strtol(argv[3], NULL, 0);
    int port = umad_open_port(NULL, 0);
    int agent = umad_register(port, UMAD_CLASS_SUBN_ADM, UMAD_SA_CLASS_VERSION, 1, NULL);
    void *umad = calloc(1, sizeof(ib_user_mad_t) + sizeof(struct umad_sa_packet));
    struct umad_sa_packet *packet = umad_get_mad(umad);
    long asked = 0, right = 0;
    double start = seconds();

    for (long answered = 0; answered < total; answered++) {
        for (; asked < total && asked < answered + IN_FLIGHT; asked++) {
            uint16_t lids[] = {htobe16((uint16_t)(1 + asked * 7919 % top)), htobe16((uint16_t)sm)};

            *packet = (struct umad_sa_packet){
                .mad_hdr = {1, UMAD_CLASS_SUBN_ADM, UMAD_SA_CLASS_VERSION, UMAD_METHOD_GET,
                            .tid = htobe64((uint64_t)asked),
                            .attr_id = htobe16(UMAD_SA_ATTR_PATH_REC)},
                .comp_mask = htobe64(BY_LIDS)};
            memcpy(packet->data + DLID_AT, lids, sizeof(lids));
            umad_set_addr(umad, (int)sm, 1, 0, UMAD_QKEY);
            umad_send(port, agent, umad, sizeof(*packet), PATIENCE_MS, 0);
        }
        if (umad_recv(port, umad, &(int){sizeof(*packet)}, PATIENCE_MS) < 0)
            break;
        long dlid = packet->data[DLID_AT] << 8 | packet->data[DLID_AT + 1];
        right += !packet->mad_hdr.status &&
                 dlid == 1 + (long)(uint32_t)be64toh(packet->mad_hdr.tid) * 7919 % top;
    }
    printf("%.0f\n", (double)right / (seconds() - start));
    free(umad);
    return 0;
}
