#include "smd/config/opensm_differences.h"

/* All but `meaning` are patterns, as opensm_value_matches takes them. */
static const struct difference {
    const char *setting;
    const char *harmless; /* the values under which OpenSM does as smd does */
    const char *meaning;
    const char *needs, *needed_value; /* another setting, without which this one does nothing */
} differences[] = {
    {"master_sm_priority", "0|15",
     "a master OpenSM has this priority, so smd needs a higher one to take over"},
    {"?(master_)sm_priority", "!(15)",
     "no priority outranks this one, so lower it or stop OpenSM when smd is to take over"},
    {"master_sm_lid", "0", "smd's master keeps the LID that its port has"},
    {"ignore_other_sm", "FALSE", "smd always takes part in the election"},
    {"sm_inactive", "FALSE", "smd starts active, until `smctl maintenance on`"},
    {"sminfo_polling_timeout", "10000", "takeover_ms says when a silent master is replaced"},
    {"polling_retry_number", "4", "takeover_ms says when a silent master is replaced"},
    {"reassign_lids", "FALSE", "smd keeps the LIDs that it finds"},
    {"lmc_esp0", "FALSE", "smd gives each switch one LID"},
    {"keep_pkey_indexes", "TRUE", "smd always keeps a P_Key at its index"},
    {"no_clients_rereg", "FALSE", "smd tells hosts to register again after a change of master"},
    {"client_rereg_mode", "!(0)", "smd tells hosts to register again after a change of master"},
    {"sm_sl", "0", "smd chooses the SL on which hosts reach it"},
    {"sweep_on_trap", "TRUE", "smd always sweeps when a trap reports a change"},
    {"babbling_port_policy", "FALSE", "smd disables no port for sending many traps"},
    {"hm_@(ca|sw)_!(manual)_action", "ignore|report",
     "smd quarantines only links between switches that flap; see flap_limit"},
    {"hm_ports_health_policy_file|held_back_sw_file", "",
     "smd does not read it; use `smctl drain` for what is to carry no routes"},
    {"topo_config_enabled", "FALSE", "smd does not read topo_config_file"},
    {"max_op_vls_@(ca|sw|rtr)", "0", "max_vls applies to every kind of port"},
    {"max_neighbor_mtu", "0", "smd gives each link the largest MTU that both ends have"},
    {"leaf_vl_stall_count", "7", "vl_stall_count applies to every switch port"},
    {"overrun_errors_threshold", "8", "error_threshold applies to overruns too"},
    {"fdr10", "!(2)", "smd leaves FDR10 as it finds it"},
    {"mepi_enabled_speeds", "1", "smd leaves FDR10 as it finds it"},
    {"force_link_speed_ext2", "0|7", "smd leaves the XDR speeds as it finds them"},
    {"device_configuration_file", "", "smd does not read it"},
    {"fast_recovery_enabled", "!(2)", "smd does not configure fast recovery"},
    {"shield_mode", "0",
     "smd does not configure SHIELD, so a dead link is avoided once smd reroutes", "routing_engine",
     "*ar_*|*dfp*"},
    {"hbf_sl_mask", "0", "smd does not configure hash-based forwarding", "routing_engine",
     "*ar_*|*dfp*"},
    {"scatter_ports|port_shifting", "0|FALSE", "smd chooses among equal ports by their load"},
    {"@(cn|io|ids)_guid_file|guid_routing_order_file|hop_weights_file|port_prof_ignore_file|"
     "port_search_ordering_file|lid_matrix_dump_file|pqft_structure",
     "", "smd's routing does not use it, so routes may differ after a rebalance"},
    {"torus_config", "", "smd finds the shape of a torus for itself", "routing_engine", "*torus*"},
    {"avoid_throttled_links", "FALSE", "smd gives a slow link fewer routes, but still uses it"},
    {"mc_@(primary|secondary)_root_guid|mc_roots_file", "0|",
     "smd chooses the roots of multicast trees"},
    {"disable_multicast", "FALSE", "smd always routes multicast"},
    {"override_create_mcg_sl", "255", "smd does not override the SL of a new group"},
    {"consolidate_ipv4_mask", "4294967295", "smd gives each IPv4 group its own MLID"},
    {"?(ipoib_)mcgroup_@(join|creation)_validation", "TRUE",
     "smd has no setting that relaxes the checks of a join"},
    {"use_original_extended_sa_rates_only", "FALSE",
     "SA may give rates that old kernels do not know"},
    {"max_rate_enum", "63", "SA may give rates that old kernels do not know"},
    {"sa_rate_threshold", "0", "SA's clients take turns, and have no limit of rate"},
    {"sa_db_file", "", "smd does not read it, and hosts register again"},
    {"rtr_aguid_enable", "!(1)", "smd gives routers no alias GUIDs"},
    {"router_policy_enabled", "FALSE", "smd does not read router_policy_file"},
    {"?(event_)plugin_name", "", "smd loads no plugin"},
    {"console", "off|", "smd has no console; use smctl"},
};

const char *opensm_difference(const opensm_options *options, const struct opensm_option *option)
{
    for (const struct difference *row = differences; row < differences + COUNT_OF(differences);
         row++)
        if (opensm_text_matches(option->name, row->setting) &&
            !opensm_value_matches(option, row->harmless) &&
            (!row->needs ||
             opensm_value_matches(opensm_option(options, row->needs), row->needed_value)))
            return row->meaning;
    return NULL;
}
