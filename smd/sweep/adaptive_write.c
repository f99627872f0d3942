/* Writing groups and switching them on, in such a way that each switch first confirms what smd has
 * had to guess about the attributes. One switch goes through every phase before the others. */
#include <stdio.h>
#include <sys/param.h>

#include "smd/sweep/adaptive.h"
#include "smd/sweep/tables.h"

/* In a query's `detail`. */
enum expectation { ALL_AS_PLANNED, STATIC_PORTS, INFO_OFF, INFO_ON };

enum { BYTES_QUOTED = 16 };

static struct adaptive_task *task_of(const struct pass *pass, const struct node *node)
{
    return &pass->adaptive->tasks[node_index(pass->topology, node)];
}

static bool has_groups(const struct adaptive_task *task)
{
    return task->table->groups.count > 0;
}

/* At least two, so that a switch that ignores the modifier shows it. */
static unsigned group_blocks(const struct adaptive_task *task)
{
    return has_groups(task) ? MAX(howmany(task->table->groups.count, AR_GROUPS_PER_BLOCK), 2U) : 0;
}

static unsigned table_blocks(const struct node *node, const struct adaptive_task *task)
{
    return has_groups(task) ? (unsigned)node->lft->size / AR_LIDS_PER_BLOCK : 0;
}

/* The field for subgroups holds either their number or one less. At 0 it cannot mean several. */
static void compose_info(const struct pass *pass, const struct node *node,
                         const struct adaptive_task *task, bool is_on, uint8_t *data)
{
    const uint8_t *known = node_block(node, ar_key(ATTR_AR_INFO, 0));
    struct ar_info info = node_ar_info(node);

    if (known)
        memcpy(data, known, AR_INFO_SIZE);
    info.is_on = is_on && has_groups(task);
    info.recovers = false;
    if (has_groups(task)) {
        info.subgroups = 0;
        info.group_top = group_blocks(task) * AR_GROUPS_PER_BLOCK - 1;
        info.selects_sls = pass->settings.adaptive_sl_mask != EVERY_SL;
        info.sls = info.selects_sls ? pass->settings.adaptive_sl_mask : info.sls;
        if (info.can_select_transports)
            info.transports = pass->settings.adaptive_transport_mask;
    }
    ar_info_write(data, &info);
}

/* Fills in the query's `data` with what the switch should hold. */
static void compose(const struct pass *pass, const struct node *node,
                    const struct adaptive_task *task, struct smp_query *query)
{
    unsigned block = query->modifier;

    memset(query->data, 0, BLOCK_SIZE);
    if (query->attribute == ATTR_AR_INFO)
        compose_info(pass, node, task, query->detail == INFO_ON, query->data);
    else if (query->attribute == ATTR_AR_GROUPS)
        for (unsigned group = block * AR_GROUPS_PER_BLOCK;
             group < MIN((block + 1) * AR_GROUPS_PER_BLOCK, task->table->groups.count); group++)
            ar_group_write(query->data, group, &task->table->groups.items[group]);
    else if (query->attribute == ATTR_AR_LFT)
        for (unsigned lid = block * AR_LIDS_PER_BLOCK; lid < (block + 1) * AR_LIDS_PER_BLOCK; lid++)
            ar_entry_write(query->data, lid, node->lft->bytes[lid],
                           adaptive_group_of(task->table, lid));
    else
        memcpy(query->data, node->lft->bytes + (size_t)block * BLOCK_SIZE, BLOCK_SIZE);
}

static bool is_installed(const struct pass *pass, const struct node *node,
                         const struct adaptive_task *task, struct smp_query query)
{
    compose(pass, node, task, &query);
    return table_block_is_installed(node, ar_key(query.attribute, query.modifier), query.data);
}

void adaptive_prepare_task(const struct pass *pass, const struct node *node,
                           const struct adaptive_table *table, struct adaptive_task *task)
{
    *task = (struct adaptive_task){table};
    bool is_due =
        has_groups(task)
            ? !is_installed(pass, node, task,
                            (struct smp_query){.attribute = ATTR_AR_INFO, .detail = INFO_ON})
            : node_is_adaptive(node);

    task->is_unproven = has_groups(task) && !node_has_known_groups(node);
    task->must_be_off = is_due;
    for (unsigned block = 0; block < group_blocks(task); block++)
        task->must_be_off |= !is_installed(
            pass, node, task, (struct smp_query){.attribute = ATTR_AR_GROUPS, .modifier = block});
    task->table_due = NEW_ARRAY(bool, table_blocks(node, task));
    for (unsigned block = 0; block < table_blocks(node, task); block++) {
        task->table_due[block] =
            task->is_unproven ||
            !is_installed(pass, node, task,
                          (struct smp_query){.attribute = ATTR_AR_LFT, .modifier = block});
        is_due |= task->table_due[block];
    }
    if (!is_due && !task->must_be_off)
        task->table = NULL;
}

enum blocks { ONLY_ONE, GROUP_BLOCKS, TABLE_BLOCKS, SAMPLE_BLOCKS, LFT_BLOCKS };
enum audience { EVERY_SWITCH, THE_UNPROVEN, THE_FIRST };

static const struct phase {
    uint8_t method;
    uint16_t attribute;
    enum blocks blocks;
    enum audience audience;
    enum expectation expectation;
} phases[] = {
    /* Every switch passes this read before any is written to. */
    {UMAD_METHOD_GET, ATTR_AR_LFT, SAMPLE_BLOCKS, THE_UNPROVEN, STATIC_PORTS},

    {UMAD_METHOD_SET, ATTR_AR_INFO, ONLY_ONE, EVERY_SWITCH, INFO_OFF},
    {UMAD_METHOD_SET, ATTR_AR_GROUPS, GROUP_BLOCKS, EVERY_SWITCH},
    {UMAD_METHOD_GET, ATTR_AR_GROUPS, GROUP_BLOCKS, THE_UNPROVEN},
    {UMAD_METHOD_SET, ATTR_AR_LFT, TABLE_BLOCKS, EVERY_SWITCH},
    {UMAD_METHOD_GET, ATTR_AR_LFT, SAMPLE_BLOCKS, THE_UNPROVEN},
    {UMAD_METHOD_GET, UMAD_SM_ATTR_LINEAR_FT, LFT_BLOCKS, THE_UNPROVEN},
    {UMAD_METHOD_SET, ATTR_AR_INFO, ONLY_ONE, EVERY_SWITCH, INFO_ON},
    {UMAD_METHOD_GET, ATTR_AR_INFO, ONLY_ONE, THE_UNPROVEN, INFO_ON},
    {UMAD_METHOD_GET, UMAD_SM_ATTR_LINEAR_FT, LFT_BLOCKS, THE_FIRST},
};

/* In a rehearsal no Set has reached the switch, so there is nothing to read back. */
static bool takes_part(const struct pass *pass, const struct node *node, const struct phase *phase)
{
    const struct adaptive_pass *adaptive = pass->adaptive;
    const struct adaptive_task *task = task_of(pass, node);
    bool is_first = node == adaptive->first;

    if (!task->table || task->is_silent || !adaptive_is_wanted(adaptive) ||
        (phase != phases && is_first == adaptive->first_is_done) ||
        (phase->method == UMAD_METHOD_GET && !replica_leads(pass->parts->replica)))
        return false;
    if (phase->expectation == INFO_OFF)
        return task->must_be_off;
    return phase->audience == THE_FIRST ? is_first
                                        : phase->audience == EVERY_SWITCH || task->is_unproven;
}

static unsigned count_blocks(const struct node *node, const struct adaptive_task *task,
                             enum blocks blocks)
{
    const unsigned counts[] = {[ONLY_ONE] = 1,
                               [GROUP_BLOCKS] = group_blocks(task),
                               [TABLE_BLOCKS] = table_blocks(node, task),
                               [SAMPLE_BLOCKS] = 2,
                               [LFT_BLOCKS] = (unsigned)node->lft->size / BLOCK_SIZE};

    return counts[blocks];
}

static void send_next(struct pass *pass, const struct node *node)
{
    const struct phase *phase = &phases[pass->adaptive->phase];
    const struct adaptive_task *task = task_of(pass, node);
    size_t *next = &pass->progress[node_index(pass->topology, node)];

    if (!takes_part(pass, node, phase))
        return;
    for (unsigned count = count_blocks(node, task, phase->blocks); *next < count;) {
        unsigned block = (unsigned)(*next)++;

        if (phase->blocks == TABLE_BLOCKS && !task->table_due[block])
            continue;
        struct smp_query query = {
            phase->method, .attribute = phase->attribute, .detail = phase->expectation,
            .modifier =
                phase->blocks == SAMPLE_BLOCKS && block ? ar_telling_block(node->lft) : block};
        if (phase->method == UMAD_METHOD_SET) {
            if (phase->blocks != TABLE_BLOCKS && is_installed(pass, node, task, query))
                continue;
            compose(pass, node, task, &query);
        }
        pass_send(pass, node_port(pass->topology, node, 0), query);
        return;
    }
}

static void announce(struct pass *pass)
{
    struct adaptive_pass *adaptive = pass->adaptive;

    EACH_NODE(node, pass->topology) {
        if (!task_of(pass, node)->table)
            continue;
        pass_doubt(pass, node, DOUBT_BLOCKS | (task_of(pass, node)->is_unproven ? DOUBT_LFT : 0));
        if (!adaptive->first && task_of(pass, node)->is_unproven)
            adaptive->first = node;
        pass->repeat = true;
    }
    adaptive->first_is_done = !adaptive->first;
    if (pass->repeat)
        pass_await_standbys(pass);
}

static bool advance(struct pass *pass)
{
    struct adaptive_pass *adaptive = pass->adaptive;

    if (!adaptive_is_wanted(adaptive) ||
        (adaptive->first && task_of(pass, adaptive->first)->is_silent))
        return false;
    if (++adaptive->phase < COUNT_OF(phases))
        return true;
    if (adaptive->first_is_done)
        return false;
    adaptive->first_is_done = true;
    adaptive->phase = 1;
    return true;
}

/* The first round tells the standbys, and each later one is a phase. */
void adaptive_write(struct pass *pass)
{
    if (!pass->adaptive->routes)
        return;
    if (!pass->round) {
        announce(pass);
        return;
    }
    pass->repeat = pass->round == 1 || advance(pass);
    EACH_NODE(node, pass->topology)
        for (unsigned at_once = pass->settings.smp_node_window; pass->repeat && at_once; at_once--)
            send_next(pass, node);
}

static struct label quote(const uint8_t *bytes)
{
    struct label hex;

    for (size_t at = 0; at < BYTES_QUOTED; at++)
        snprintf(hex.text + 2 * at, 3, "%02x", bytes[at]);
    return hex;
}

static bool is_as_expected(const struct pass *pass, const struct node *node,
                           const struct smp_reply *reply, struct error *why)
{
    const struct device_table *table = device_table_of(reply->query->attribute);
    struct smp_query expected = *reply->query;
    size_t start = 0;

    if (expected.detail == STATIC_PORTS)
        return ar_block_matches_lft(reply->data, expected.modifier, node->lft, why);
    compose(pass, node, task_of(pass, node), &expected);
    if (table ? table_blocks_agree(table, expected.data, reply->data)
              : memcmp(expected.data, reply->data, BLOCK_SIZE) == 0)
        return true;
    while (memcmp(expected.data + start, reply->data + start, BYTES_QUOTED) == 0)
        start += BYTES_QUOTED;
    return fail(why, "expected %s from byte %zu, but %s came", quote(expected.data + start).text,
                start, quote(reply->data + start).text);
}

/* A Set that went astray may have changed the ordinary table, so the next pass reads that. */
static void distrust(struct pass *pass, struct node *node, const struct smp_reply *reply)
{
    struct adaptive_task *task = task_of(pass, node);
    const struct smp_query *query = reply->query;

    task->is_silent |= reply->outcome == SMP_UNANSWERED;
    if (query->detail == STATIC_PORTS)
        return;
    if (task->is_unproven || reply->outcome != SMP_UNANSWERED) {
        node_forget_ar_tables(node);
        node->doubts |= DOUBT_LFT;
        pass->plan_again = true;
    }
    if (query->method == UMAD_METHOD_SET && reply->outcome == SMP_UNANSWERED)
        node_forget_block(node, ar_key(query->attribute, query->modifier));
}

void adaptive_on_written(struct pass *pass, struct port *port, const struct smp_reply *reply)
{
    struct node *node = port_node(pass->topology, port);
    const struct adaptive_task *task = task_of(pass, node);
    const struct smp_query *query = reply->query;
    struct error why;
    bool good = !adaptive_has_failed(pass, port, reply);

    if (good && !is_as_expected(pass, node, reply, &why)) {
        adaptive_give_up(pass, node, "after %s, %s", adaptive_query_label(query).text, why.text);
        good = false;
    }
    if (reply->outcome == SMP_OK &&
        (query->attribute == ATTR_AR_INFO ||
         (good && query->method == UMAD_METHOD_SET && !(task->is_silent && task->is_unproven))))
        table_take_block(node, ar_key(query->attribute, query->modifier), reply->data);
    if (good)
        send_next(pass, node);
    else
        distrust(pass, node, reply);
}
