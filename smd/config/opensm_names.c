#include "smd/config/opensm_names.h"

#include <fnmatch.h>
#include <stddef.h>
#include <string.h>

const struct counterpart opensm_counterparts[] = {
    {"guid", "guid"},
    {"sm_priority", "priority"},
    {"m_key", "m_key"},
    {"m_key_lease_period", "m_key_lease_s"},
    {"m_key_protection_level", "m_key_protection"},
    {"sm_key", "sm_key"},
    {"sa_key", "sa_key"},
    {"allowed_sm_guids", "allowed_sm", LIST},
    {"subnet_prefix", "subnet_prefix"},
    {"lmc", "lmc"},
    {"subnet_timeout", "subnet_timeout"},
    {"packet_life_time", "packet_life", LIFETIME},
    {"head_of_queue_lifetime", "hoq_life", LIFETIME},
    {"leaf_head_of_queue_lifetime", "leaf_hoq_life", LIFETIME},
    {"vl_stall_count", "vl_stall_count", UNLESS_ZERO},
    {"local_phy_errors_threshold", "error_threshold"},
    {"force_link_width", "force_link_width"},
    {"force_link_speed", "force_link_speed"},
    {"force_link_speed_ext", "force_link_speed_ext"},
    {"use_mfttop", "use_mfttop"},
    {"use_optimized_slvl", "use_optimized_slvl"},
    {"max_op_vls", "max_vls", VL_CODE},
    {"sweep_interval", "sweep_interval_ms", SECONDS},
    {"transaction_timeout", "smp_timeout_ms"},
    {"long_transaction_timeout", "smp_long_timeout_ms"},
    {"transaction_retries", "smp_retries"},
    {"max_wire_smps_per_device", "smp_node_window", UNLESS_ZERO},
    {"part_enforce", "partition_enforcement"},
    {"no_partition_enforcement", "partition_enforcement", TURNS_OFF},
    {"allow_both_pkeys", "allow_both_pkeys"},
    {"default_mcg_mtu", "ipoib_mtu", UNLESS_ZERO},
    {"default_mcg_rate", "ipoib_rate", UNLESS_ZERO},
    {"routing_engine", "routing_engine", ENGINES},
    {"ar_sl_mask", "adaptive_sl_mask"},
    {"ar_transport_mask", "adaptive_transport_mask"},
    {"qos", "qos"},
    {"partition_config_file", "partitions", FILE_COPIED, "partitions.conf"},
    {"qos_policy_file", "qos_policy", FILE_COPIED, "qos-policy.conf"},
    {"root_guid_file", "root_guid_file", FILE_COPIED, "root_guid.conf"},
    {"prefix_routes_file", "prefix_routes", FILE_COPIED, "prefix-routes.conf"},
    {"lfts_file", "lfts_file", FILE_IN_PLACE},
    {"node_name_map_name", "node_name_map", FILE_IN_PLACE},
    {"congestion_control", "congestion_control"},
    {"cc_key", "cc_key"},
    {"cc_sw_cong_setting_control_map", "cc_switch_control_map"},
    {"cc_sw_cong_setting_victim_mask", "cc_victim_mask"},
    {"cc_sw_cong_setting_credit_mask", "cc_credit_mask"},
    {"cc_sw_cong_setting_threshold", "cc_threshold"},
    {"cc_sw_cong_setting_packet_size", "cc_packet_size"},
    {"cc_sw_cong_setting_credit_starvation_threshold", "cc_starvation_threshold"},
    {"cc_sw_cong_setting_credit_starvation_return_delay", "cc_starvation_delay"},
    {"cc_sw_cong_setting_marking_rate", "cc_marking_rate"},
    {"cc_ca_cong_setting_port_control", "cc_port_control"},
    {"cc_ca_cong_setting_control_map", "cc_sl_map"},
    {"cc_ca_cong_setting_ccti_timer", "cc_ccti_timer", BY_SL},
    {"cc_ca_cong_setting_ccti_increase", "cc_ccti_increase", BY_SL},
    {"cc_ca_cong_setting_trigger_threshold", "cc_trigger_threshold", BY_SL},
    {"cc_ca_cong_setting_ccti_min", "cc_ccti_min", BY_SL},
    {"cc_cct", "cc_table"},
    {0},
};

bool opensm_repeats_for_each_sl(const char *name)
{
    for (const struct counterpart *pair = opensm_counterparts; pair->theirs; pair++)
        if (pair->conversion == BY_SL && strcmp(pair->theirs, name) == 0)
            return true;
    return false;
}

bool opensm_is_qos_table(const char *name)
{
    return fnmatch("qos_?(ca_|rtr_|sw0_|swe_)@(max_vls|high_limit|vlarb_high|vlarb_low|sl2vl)",
                   name, FNM_EXTMATCH) == 0;
}

bool opensm_knows(const char *name)
{
    static const char *const patterns[] = {
        "@(perfmgr|cc|hm|ar|hbf|rtr|dfp|nue|virt|vs|n2n|pfrn|osm|sa_etm|sa_db|updn_lid)_*",
        "@(force|log|event|console|mc|topo|tenants|offsweep|consolidate|enhanced_qos)_*",
        "@(aguid|additional|drop|suppress|enable|disable|support|use|plugin)_*",
        "*_@(file|dir|threads|threads_num|change_action|validation|enabled)",
        "max_@(wire_smps|wire_smps2|smps_timeout|msg_fifo_*|reverse_hops|op_vls_*|neighbor_mtu)",
        "max_@(threads_per_core|cas_on_spine|rate_enum|sa_reports_*|seq_redisc)",
        "max_@(alt_dr_path_retries|topologies_per_sw)",
        "@(m_key_lookup|m_key_per_port|lmc_esp0|sm_sl|leaf_vl_stall_count|fdr10|keep_pkey_indexes)",
        "@(overrun_errors_threshold|sm_assigned_guid|reassign_lids|sweep_on_trap|connect_roots)",
        "@(port_profile_switch_nodes|avoid_throttled_links|quasi_ftree_indexing|do_mesh_analysis)",
        "@(lash_start_vl|port_shifting|scatter_ports|guid_routing_order_no_scatter|torus_config)",
        "@(ignore_other_sm|sminfo_polling_timeout|polling_retry_number)",
        "@(single_thread|daemon|sm_inactive|babbling_port_policy|fsync_high_avail_files|perfmgr)",
        "@(no_clients_rereg|exit_on_fatal|console|congestion_control|mlnx_*|master_sm_*|reports)",
        "@(sa_enhanced_trust_model|sa_rate_threshold|sa_check_sgid_spoofing|sa_pr_*|sm_db_dump)",
        "@(client_rereg_mode|shield_mode|standalone|routing_flags|adv_routing_engine|mepi_*)",
        "@(activity_report_subjects|adaptive_timeout_sl_mask|allow_sm_port_reset|get_mft_tables)",
        "@(auto_join_hca_wo_topo|cache_ar_group_id|calculate_missing_routes|dor_hyper_cube_mode)",
        "@(dump_ar|find_roots_color_algorithm|improved_lmc_path_distribution|key_mgr_seed)",
        "@(lids_per_rtr|load_inform_info_from_sadb|multicast_optimization|override_create_mcg_sl)",
        "@(pqft_structure|rereg_on_guid_migr|sm_assign_guid_func|sweep_every_hup_signal)",
        "@(syslog_log_flags|validate_smps|vs_max_outstanding_mads)",
        NULL};

    for (const char *const *pattern = patterns; *pattern; pattern++)
        if (fnmatch(*pattern, name, FNM_EXTMATCH) == 0)
            return true;
    return false;
}
