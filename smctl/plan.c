/* `smctl plan` and `smctl verify`. */
#include <time.h>

#include "fabric/guid_files.h"
#include "fabric/ibnetdiscover.h"
#include "fabric/lfts_file.h"
#include "fabric/lids.h"
#include "routing/report.h"
#include "smctl/adaptive.h"
#include "smctl/command.h"
#include "smctl/table.h"

static void show_tables(json_t *report)
{
    printf("Fabric       %lld switches, %lld hosts\n", number_at(report, "switches"),
           number_at(report, "hosts"));
    printf("Engine       %s, on %lld VL%s\n", text_at(report, "engine"), number_at(report, "vls"),
           number_at(report, "vls") == 1 ? "" : "s");
    if (text_at(report, "declined")[0])
        printf("Declined     %s\n", text_at(report, "declined"));
    printf("Lost pairs   %lld of hosts, %lld of a host and a switch\n",
           number_at(report, "lost_host_pairs"), number_at(report, "lost_switch_pairs"));
    if (text_at(report, "first_loss")[0])
        printf("             %s\n", text_at(report, "first_loss"));
    printf("Loops        %s\n",
           text_at(report, "credit_loop")[0] ? text_at(report, "credit_loop") : "none");
    printf("Bandwidth    %.3f of a link for each flow, when hosts pair off at random\n",
           real_at(report, "shuffled_bandwidth"));
    show_adaptive(report);
}

static void show_busiest(json_t *links)
{
    size_t index;
    json_t *link;

    if (!json_array_size(links))
        return;
    struct libscols_table *table =
        table_new((const char *const[]){"BUSIEST LINK", "TO", ">HOST PAIRS", NULL});
    json_array_foreach(links, index, link) {
        table_add(table, "%s", text_at(link, "from"));
        table_add(table, "%s", text_at(link, "to"));
        table_add(table, "%lld", number_at(link, "pairs"));
    }
    putchar('\n');
    table_print(table);
}

static void show_plan(json_t *report)
{
    json_t *names = json_object_get(report, "cut_off_names"), *name;
    json_int_t unnamed = number_at(report, "cut_off") - (json_int_t)json_array_size(names);
    size_t index;

    show_tables(report);
    json_array_foreach(names, index, name)
        printf("%s%s", index ? ", " : "Cut off      ", json_string_value(name));
    if (unnamed > 0)
        printf(" and %lld more", unnamed);
    printf("%sWould write  %lld blocks in %lld switches, in %lld wave%s\n",
           json_array_size(names) ? "\n" : "", number_at(report, "blocks_changed"),
           number_at(report, "switches_changed"), number_at(report, "waves"),
           number_at(report, "waves") == 1 ? "" : "s");
    if (text_at(report, "credit_loop_on_the_way")[0])
        printf("On the way   no safe order was found: %s\n",
               text_at(report, "credit_loop_on_the_way"));
    printf("Time         %.3f s\n", real_at(report, "seconds"));
    show_port_groups(report);
    show_busiest(json_object_get(report, "busiest_links"));
}

/* LIDs are given out as a master would: those in the file stay, where they can. */
static struct subnet *read_subnet(json_t *options, struct error *error)
{
    struct topology *topology = ibnetdiscover_read(text_at(options, "topology"), error);
    unsigned lmc = 0;

    if (!topology)
        return NULL;
    EACH_PORT(port, topology)
        lmc = port->number && port->lmc > lmc ? port->lmc : lmc;
    if (json_object_get(options, "lmc"))
        lmc = (unsigned)number_at(options, "lmc");
    struct lid_outcome outcome = lids_assign(topology, &(lid_book){0}, lmc);
    free(outcome.moves.items);
    if (!outcome.unaddressed)
        return subnet_new(topology, &(struct routing_memo){0});
    fail(error, "%zu ports get no LID, with an LMC of %u", outcome.unaddressed, lmc);
    topology_free(topology);
    return NULL;
}

static json_t *plan_file(json_t *options, struct error *error)
{
    struct routing_request request = {
        .chain = json_object_get(options, "engine") ? text_at(options, "engine") : "auto",
        .allow_loops = flag_at(options, "allow_credit_loops"),
        .adaptive = {.assume_capable = true},
        .rebalance = flag_at(options, "rebalance")};
    const char *roots_path = string_at(options, "root_guid_file");
    struct subnet *subnet = NULL;
    json_t *report = NULL;
    guid_list roots = {0};

    if (routing_check_chain(request.chain, error) &&
        (!roots_path || roots_read(roots_path, &roots, error)) &&
        (subnet = read_subnet(options, error))) {
        const char *lfts_path = string_at(options, "lfts_file");

        request.lfts_file = lfts_path ? lfts_file_read(lfts_path, &request.lfts_problem) : NULL;
        request.roots = roots.items;
        request.root_count = roots.count;
        report = report_plan(subnet, request, json_object_get(options, "without"),
                             string_at(options, "groups"), error);
        blob_unref(request.lfts_file);
    }
    subnet_unref(subnet);
    free(roots.items);
    return report;
}

static double seconds_now(void)
{
    struct timespec now;

    clock_gettime(CLOCK_MONOTONIC, &now);
    return (double)now.tv_sec + (double)now.tv_nsec / 1e9;
}

int run_plan(const struct invocation *invocation)
{
    json_t *options = invocation->options;
    double started = seconds_now();
    struct error error;

    if (number_at(options, "lmc") > 7)
        return misused(invocation, "--lmc goes from 0 to 7");
    if (!json_object_get(options, "topology")) {
        if (json_object_get(options, "lmc") || json_object_get(options, "root_guid_file") ||
            json_object_get(options, "lfts_file"))
            return misused(invocation,
                           "the live fabric is planned with the daemon's LMC and files");
        return ask_and_show(invocation, show_plan);
    }
    json_t *report = plan_file(options, &error);
    if (!report)
        return complain("%s", error.text);
    json_object_set_new(report, "seconds", json_real(seconds_now() - started));
    (invocation->json ? print_json : show_plan)(report);
    json_decref(report);
    return 0;
}

static void show_check(json_t *report)
{
    show_tables(report);
    printf("Altered      %lld blocks differ from what the master wrote\n",
           number_at(report, "blocks_altered"));
    if (number_at(report, "switches_unread"))
        printf("Unread       %lld switches\n", number_at(report, "switches_unread"));
    show_busiest(json_object_get(report, "busiest_links"));
}

int run_verify(const struct invocation *invocation)
{
    json_t *report = ask_for_verdict(invocation, show_check);
    int status = report ? 0 : EXIT_FAILURE;

    fflush(stdout);
    if (text_at(report, "problem")[0])
        status = complain("%s", text_at(report, "problem"));
    else if (text_at(report, "unverified")[0])
        status = complain("the routes are not verified: %s", text_at(report, "unverified"));
    else if (text_at(report, "first_loss")[0])
        status = complain("the tables were faulty; the master has now repaired them");
    else if (text_at(report, "credit_loop")[0])
        status =
            complain("the tables held a credit loop; unless those are allowed, it is now gone");
    json_decref(report);
    return status;
}
