#include "smd/policy/inlined.h"

#include "smd/config/partitions_file.h"
#include "smd/state/records.h"
#include "smd/state/stream_version.h"

/* The records that the heads' tenants would make. */
struct intake {
    struct tenant_store *store;
    const struct tenants *recorded;
    struct tenants *tenants;
    VECTOR(Smd__TenantRecord *) records;
    struct guid_map by_key;
    Smd__TenantsSeen *basis;
    uint64_t number;
};

static bool knew_of_records(const Smd__PolicyVersion *version)
{
    return version->inlined_in == version->number;
}

/* The changes that the version's writer knew of; may be NULL. Release it with message_free. A
 * rollback by an earlier release copies an old version's, though it knew of all that came since. */
static Smd__TenantsSeen *basis_of(struct policy_stores stores, const Smd__PolicyVersion *version)
{
    Smd__PolicyVersion *last = record_read(stores.replica, record_only(RECORD_LAST_INLINED));
    bool is_rollback =
        last && version->inlined_in < last->number && policy_version_supersedes(version, last);
    const Smd__TenantsSeen *seen = is_rollback ? last->inlined : version->inlined;
    Smd__TenantsSeen *basis = seen && seen->n_writers ? message_copy(&seen->base) : NULL;

    message_free(last);
    return basis;
}

static void remember_basis(struct policy_stores stores)
{
    const Smd__PolicyVersion *head = policy_head(stores.versions);
    Smd__PolicyVersion last = SMD__POLICY_VERSION__INIT;

    last.id = head->id;
    last.number = head->number;
    last.inlined = head->inlined;
    if (policy_heads(stores.versions).n_versions == 1 && knew_of_records(head))
        record_put(stores.replica, record_only(RECORD_LAST_INLINED), &last.base);
}

/* Sides that the version's writer cannot have known stay beside the new one. */
static void take_tenant(struct intake *intake, struct tenant tenant, const Smd__TenantsSeen *basis)
{
    unsigned pkey = tenant.partition.pkey;
    const struct tenant *old = tenants_at(intake->tenants, pkey);
    uint32_t at = guid_map_get(&intake->by_key, pkey);

    if (old && tenant_same(old, &tenant))
        return;
    tenant.made = old && !old->deleted ? old->made : intake->number;
    bool is_taken = at < intake->records.count;
    Smd__TenantRecord *ours =
        is_taken ? intake->records.items[at] : tenant_store_read(intake->store, pkey);
    Smd__TenantRecord *change =
        tenant_record_new(&tenant, tenant_store_writer(intake->store), intake->number++);
    if (!is_taken) {
        guid_map_put(&intake->by_key, pkey, at = (uint32_t)intake->records.count);
        PUSH(intake->records, NULL);
    }
    intake->records.items[at] = tenant_record_merge(ours, NULL, change, basis);
    tenants_put(intake->tenants, tenant_of_record(intake->records.items[at]));
    message_free(change);
    message_free(ours);
}

static void take_deletion(struct intake *intake, unsigned pkey, const Smd__TenantsSeen *basis)
{
    take_tenant(intake, (struct tenant){{.pkey = (uint16_t)pkey}, .deleted = true}, basis);
}

/* What commands had added to a partition of the file goes without being retired. */
static void take_unlisted(struct intake *intake, const struct partitions *added,
                          const Smd__TenantsSeen *basis)
{
    EACH_TENANT_KEY(pkey, intake->recorded) {
        if (!tenants_find(intake->recorded, pkey) || partitions_find(added, pkey))
            continue;
        Smd__TenantRecord *record = tenant_store_read(intake->store, pkey);
        if (record && !tenant_record_is_news(record, basis))
            take_deletion(intake, pkey, basis);
        message_free(record);
    }
}

static void take_version(struct intake *intake, const Smd__PolicyVersion *version,
                         const Smd__TenantsSeen *basis)
{
    struct partitions added = {0};
    struct error error;

    if (!partitions_parse(&(struct scan){"the added partitions", version->added, NULL, &error},
                          (struct partition_defaults){4, 3, true}, &added)) {
        log_error("cannot read policy version %" PRIu64 ": %s", version->number, error.text);
        partitions_clear(&added);
        return;
    }
    EACH(partition, added.list)
        take_tenant(intake, (struct tenant){*partition}, basis);
    for (size_t i = 0; i < version->n_retired; i++)
        if (version->retired[i] && version->retired[i] < PKEY_DEFAULT)
            take_deletion(intake, version->retired[i], basis);
    if (basis)
        take_unlisted(intake, &added, basis);
    seen_join(&intake->basis, basis);
    partitions_clear(&added);
}

static struct intake start_intake(struct policy_stores stores)
{
    Smd__PolicyHeads heads = policy_heads(stores.versions);
    struct intake intake = {stores.tenants, tenant_store_tenants(stores.tenants),
                            .number = tenant_store_next_number(stores.tenants)};

    for (size_t i = 0; i < heads.n_versions; i++) {
        const Smd__PolicyVersion *head = heads.versions[i];
        Smd__TenantsSeen *basis = basis_of(stores, head);

        if (knew_of_records(head) ? !seen_includes(tenant_store_seen(stores.tenants), basis)
                                  : basis || *head->added || head->n_retired) {
            intake.tenants = intake.tenants ? intake.tenants : tenants_copy(intake.recorded);
            take_version(&intake, head, basis);
        }
        message_free(basis);
    }
    return intake;
}

static void end_intake(struct intake *intake)
{
    EACH(record, intake->records)
        message_free(*record);
    free(intake->records.items);
    guid_map_clear(&intake->by_key);
    tenants_unref(intake->tenants);
    message_free(intake->basis);
}

const struct tenants *inlined_over_records(struct policy_stores stores)
{
    struct intake intake = start_intake(stores);
    const struct tenants *tenants =
        tenants_ref(intake.records.count ? intake.tenants : intake.recorded);

    end_intake(&intake);
    remember_basis(stores);
    return tenants;
}

void inlined_take_in(struct policy_stores stores)
{
    struct intake intake = start_intake(stores);

    if (intake.records.count)
        log_debug("making records of %zu partitions from the policy", intake.records.count);
    EACH(record, intake.records)
        tenant_store_put(stores.tenants, *record);
    tenant_store_join(stores.tenants, intake.basis);
    end_intake(&intake);
}

bool inlined_are_current(struct policy_stores stores)
{
    Smd__TenantsSeen *basis = basis_of(stores, policy_head(stores.versions));
    bool current = seen_includes(basis, tenant_store_seen(stores.tenants));

    message_free(basis);
    return current;
}

bool inlined_need_version(struct policy_stores stores)
{
    const Smd__PolicyVersion *head = policy_head(stores.versions);
    Smd__TenantsSeen *basis = basis_of(stores, head);
    bool needed = basis || *head->added || head->n_retired ||
                  !members_all_speak(stores.replica, TENANT_RECORDS_STREAM);

    message_free(basis);
    return needed;
}

/* The caller frees `added` and `retired`. */
static void inline_tenants(Smd__PolicyVersion *version, const struct tenants *tenants)
{
    tenant_list list = tenants_in_order(tenants);
    size_t size;
    FILE *out = open_memstream(&version->added, &size);

    EACH(tenant, list)
        partition_write(out, &(*tenant)->partition);
    fclose(out);
    free(list.items);
    version->retired = NEW_ARRAY(uint32_t, tenants_totals(tenants)->keys);
    version->n_retired = 0;
    EACH_TENANT_KEY(pkey, tenants)
        if (pkey != PKEY_DEFAULT && !tenants_find(tenants, pkey))
            version->retired[version->n_retired++] = pkey;
}

void inlined_commit(struct policy_stores stores, const Smd__PolicyVersion *draft,
                    const char *author, const char *summary, const struct compiled_policy *compiled)
{
    bool is_needed = !members_all_speak(stores.replica, TENANT_RECORDS_STREAM);
    Smd__PolicyVersion version = *draft;

    inline_tenants(&version, is_needed ? tenant_store_tenants(stores.tenants) : NULL);
    version.inlined = is_needed ? (Smd__TenantsSeen *)tenant_store_seen(stores.tenants) : NULL;
    policy_commit(stores.versions, &version, author, summary, compiled);
    free(version.added);
    free(version.retired);
}

void inlined_renew(struct policy_stores stores)
{
    inlined_commit(stores, policy_head(stores.versions), "smd",
                   members_all_speak(stores.replica, TENANT_RECORDS_STREAM)
                       ? "keep the partitions that commands made apart from the policy"
                       : summary_of_inlining,
                   NULL);
}
