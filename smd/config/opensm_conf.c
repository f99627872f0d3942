#include "smd/config/opensm_conf.h"

#include <ctype.h>
#include <fnmatch.h>

#include "routing/routing.h"
#include "smd/config/opensm_names.h"

enum { MOST_OPTIONS = 2048, LONGEST_NAME = 64 };

struct opensm_option *opensm_option(const opensm_options *options, const char *name)
{
    EACH(option, *options)
        if (strcmp(option->name, name) == 0)
            return option;
    return NULL;
}

static char *value_of(struct span rest)
{
    rest = span_trim(rest);
    if (rest.length && *rest.at == '=')
        rest = span_trim((struct span){rest.at + 1, rest.length - 1});
    if (rest.length >= 2 && strchr("\"'", *rest.at) && rest.at[rest.length - 1] == *rest.at)
        rest = (struct span){rest.at + 1, rest.length - 2};
    return span_is(rest, "(null)") ? xstrdup("") : span_copy(rest);
}

bool opensm_conf_parse(const struct scan *scan, opensm_options *options)
{
    size_t lines = 0;

    for (struct span rest = span_of(scan->text); rest.length;) {
        struct span line = span_take_line(&rest);

        if (!line.length)
            continue;
        struct span name = span_take(&line, " \t=");
        if (++lines > MOST_OPTIONS)
            return scan_fail(scan, name.at, "the limit is %d settings", MOST_OPTIONS);
        if (!name.length || name.length > LONGEST_NAME)
            return scan_fail(scan, name.at, "expected a setting's name, and then its value");
        struct opensm_option option = {span_copy(name), value_of(line), name.at};
        for (char *letter = option.name; *letter; letter++)
            *letter = (char)tolower((unsigned char)*letter);
        struct opensm_option *earlier = opensm_option(options, option.name);
        if (earlier && opensm_repeats_for_each_sl(option.name)) {
            char *joined = xasprintf("%s, %s", earlier->value, option.value);

            free(option.value);
            option.value = joined;
        }
        if (earlier) {
            free(earlier->name);
            free(earlier->value);
            *earlier = option;
        } else {
            PUSH(*options, option);
        }
    }
    return true;
}

void opensm_options_clear(opensm_options *options)
{
    EACH(option, *options) {
        free(option->name);
        free(option->value);
    }
    free(options->items);
}

char *opensm_engines(const char *chain, bool *some_are_lost)
{
    char *kept = xcalloc(strlen(chain) + 1, 1);

    *some_are_lost = false;
    for (struct span rest = span_of(chain); rest.length;) {
        char *name = span_copy(span_take(&rest, ", \t"));
        const char *plain = name + (strncasecmp(name, "ar_", 3) == 0 ? 3 : 0);

        if (*plain && routing_check_chain(plain, &(struct error){0}))
            sprintf(kept + strlen(kept), "%s%s", *kept ? "," : "", plain);
        else if (*plain && strcasecmp(plain, "no_fallback") != 0)
            *some_are_lost = true;
        free(name);
    }
    return kept;
}

static bool matches(const char *pattern, const char *text)
{
    return fnmatch(pattern, text, FNM_EXTMATCH | FNM_CASEFOLD) == 0;
}

static void add_loss(losses *found, struct loss loss)
{
    EACH(other, *found)
        if (strcmp(other->name, loss.name) == 0)
            return;
    PUSH(*found, loss);
}

losses opensm_losses(const opensm_options *options)
{
    /* NVIDIA's switches for features are 0 to leave alone, 1 for off and 2 for on. */
    static const struct {
        const char *setting, *value, *name, *meaning;
    } features[] = {
        {"routing_engine", "*@(ar_|dfp)*", "adaptive-routing", "smd's routes are static"},
        {"virt_enabled", "?(0x)2", "virtual-ports", "SR-IOV virtual ports on mlx5 stay down"},
        {"sharp_enabled", "?(0x)2", "sharp", "smd does not enable in-network reduction"},
        {"mlnx_congestion_control", "?(0x)2", "congestion-control",
         "smd has only the standard's scheme, not NVIDIA's"},
        {"m_key_per_port", "TRUE", "per-port-keys",
         "smd has one M_Key, and cannot open those ports"},
        {"@(vs|cc|n2n)_key_enable", "?(0x)2", "vendor-keys", "smd does not manage them"},
        {"@(topo|rch)_policy_file", "?*", "routing-chains", "one engine routes the whole fabric"},
        {"enhanced_qos_policy_file", "?*", "enhanced-qos", "smd sets no rate limit on a port"},
        {"tenants_policy_enabled", "TRUE", "tenants", "only partitions keep hosts apart"},
        {"sa_enhanced_trust_model", "TRUE", "sa-trust", "SA follows the standard's rules of trust"},
        {"service_name2key_map_file", "?*", "service-keys", "service names are not bound to keys"},
    };
    const struct opensm_option *engine = opensm_option(options, "routing_engine");
    losses found = {0};
    bool lacks_engine = false;

    EACH(option, *options) {
        for (size_t i = 0; i < COUNT_OF(features); i++)
            if (matches(features[i].setting, option->name) &&
                matches(features[i].value, option->value))
                add_loss(&found, (struct loss){features[i].name, features[i].meaning, option});
        /* An OpenSM that has virtual ports turns them on unless it is told otherwise. */
        if (matches("virt_*", option->name) && !opensm_option(options, "virt_enabled"))
            add_loss(&found, (struct loss){features[1].name, features[1].meaning, option});
    }
    if (engine)
        free(opensm_engines(engine->value, &lacks_engine));
    if (lacks_engine)
        add_loss(&found, (struct loss){"routing-engine", "smd lacks one of these engines", engine});
    return found;
}
