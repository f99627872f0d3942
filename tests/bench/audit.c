/* What the audit trail takes after 90 days of a busy site, and what it costs the loop. Each job has
 * up to 16 scattered ranges of hosts, and each change of a partition eight GUIDs and their hosts.
 * Times are CPU time. */
#include <stdio.h>
#include <sys/param.h>

#include "smd/state/records.h"
#include "tests/bench/cpu_time.h"
#include "tests/support/fabrics.h"
#include "tests/support/world.h"

enum { DAYS = 90, DAY_MS = 24 * 3600 * 1000, JOBS_A_DAY = 10000, HOSTS = 4096, GUIDS = 8 };

struct load {
    const char *name;
    unsigned a_day;
    void (*describe)(Smd__AuditEntry *entry, FILE *arguments, unsigned serial);
};

static void describe_change(Smd__AuditEntry *entry, FILE *arguments, unsigned serial)
{
    entry->command = "drain";
    fprintf(arguments, "{\"target\":\"leaf%ld[%ld]\",\"reason\":\"bad cable, ticket %ld\"}",
            random() % 200, random() % 64, random());
}

static void describe_partition(Smd__AuditEntry *entry, FILE *arguments, unsigned serial)
{
    static char names[GUIDS][16], *touched[GUIDS];

    entry->command = "partition-add";
    fprintf(arguments, "{\"pkey\":%ld,\"members\":[", random() % 0x7fff);
    for (unsigned i = 0; i < GUIDS; i++) {
        unsigned host = random() % HOSTS;

        fprintf(arguments, "%s\"0x946dae03%08x\"", i ? "," : "", host * 2654435761U);
        snprintf(touched[i] = names[i], sizeof(names[i]), "gpu%04u", host);
    }
    fputs("]}", arguments);
    entry->touched = touched;
    entry->n_touched = GUIDS;
}

static void describe_job(Smd__AuditEntry *entry, FILE *arguments, unsigned serial)
{
    static char name[16], *touched = name;

    snprintf(name, sizeof(name), "%u", 5000000 + serial / 2);
    entry->command = serial % 2 ? "job-end" : "job-start";
    entry->touched = &touched;
    entry->n_touched = 1;
    fprintf(arguments, "{\"name\":\"%s\"%s", name, serial % 2 ? "}" : ",\"hosts\":[\"gpu[");
    for (long left = serial % 2 ? 0 : 1 + random() % 16; left; left--) {
        long host = random() % HOSTS;

        fprintf(arguments, "%04ld-%04ld%s", host, host + random() % 8, left > 1 ? "," : "]\"]}");
    }
}

static const struct load loads[AUDIT_SECTIONS] = {
    {"changes", 1000, describe_change},     {"partitions", 2000, describe_partition},
    {"jobs", 2 * JOBS_A_DAY, describe_job}, {"refusals", 1000, describe_change},
    {"strangers", 1000, describe_change},
};

/* Returns the longest that an entry took. */
static double add_a_day(struct world *world, struct audit_pages *pages, unsigned section,
                        unsigned day)
{
    const struct load *load = &loads[section];
    double longest = 0;

    for (unsigned i = 0; i < load->a_day; i++) {
        Smd__AuditEntry entry = SMD__AUDIT_ENTRY__INIT;
        uint64_t ms = (uint64_t)(20000 + day) * DAY_MS + (uint64_t)i * (DAY_MS / load->a_day);
        FILE *arguments = open_memstream(&entry.arguments, &(size_t){0});

        entry.number = (ms + random() % 4000) * AUDIT_NUMBERS_EACH_MS;
        entry.section = section;
        entry.member = "sm1";
        entry.person = entry.token = "someone";
        entry.address = "192.0.2.17";
        entry.role = "operator";
        entry.result = SMD__AUDIT_ENTRY__RESULT__OK;
        load->describe(&entry, arguments, day * load->a_day + i);
        fclose(arguments);
        double began = cpu_ms();
        audit_pages_add(pages, &entry, (size_t)world->sites[0].settings.audit_mib << 20);
        longest = MAX(longest, cpu_ms() - began);
        free(entry.arguments);
        if (i % 500 == 0)
            world_run(world, 1);
    }
    return longest;
}

static void time_search(struct site *site, const char *arguments)
{
    double began = cpu_ms();
    json_t *result = site_command(site, "audit", arguments, &(struct error){0});

    printf("%s: %zu entries in %.0f ms\n", arguments,
           json_array_size(json_object_get(result, "entries")), cpu_ms() - began);
    json_decref(result);
}

int main(void)
{
    struct world *world = world_new(test_fat_tree(2, 1, 2), 1);
    struct site *site = world_add_site(world, "h0", 10);
    double longest = 0;

    site_start(site);
    if (!world_settle(world, 20000, &(struct error){0}))
        return EXIT_FAILURE;
    struct audit_pages pages = {site->member->replica};
    audit_pages_load(&pages);
    for (unsigned section = 0; section < AUDIT_SECTIONS; section++) {
        for (unsigned day = 0; day < DAYS; day++) {
            double took = add_a_day(world, &pages, section, day);

            longest = MAX(longest, took);
        }
        printf("%s, %u a day: %.1f MiB, and %u pages dropped\n", loads[section].name,
               loads[section].a_day, (double)pages.bound[section].bytes / (1 << 20),
               (unsigned)pages.bound[section].first);
    }
    double began = cpu_ms();
    audit_view_free(audit_view_take(pages.replica, true));
    printf("on the loop: at most %.1f ms for an entry, and %.1f ms for a search\n", longest,
           cpu_ms() - began);
    time_search(site, "{}");
    time_search(site, "{\"node\": \"leaf77[7]\"}");
    time_search(site, "{\"routine\": true, \"node\": \"gpu0777\"}");
    time_search(site, "{\"routine\": true, \"text\": \"absent\"}");
    time_search(site, "{\"routine\": true, \"node\": \"gpu9999\"}");
    world_free(world);
    return 0;
}
