/* The routes of NVIDIA's UFM, which schedulers and clouds already speak, in terms of smd's
 * commands. Private to web/. */
#pragma once

#include "smd/web/request.h"

/* `command` is the route's, and `rest` is the path from the first star of its pattern on. */
typedef void ufm_handler(struct request *request, const char *command, const char *rest);

/* ufm_pkeys.c */
ufm_handler ufm_add_guids, ufm_replace_guids, ufm_create_pkey, ufm_remove_guids, ufm_set_qos;
ufm_handler ufm_delete_by_path;
/* UFM writes a P_Key in hex, with or without 0x. It answers the request if that fails. */
bool ufm_take_pkey(struct request *request, json_t *arguments, const char *text, size_t length);

/* ufm_views.c */
ufm_handler ufm_show_version, ufm_show_smconf, ufm_show_ports, ufm_show_pkeys, ufm_show_pkey;

/* ufm_cloud.c */
ufm_handler ufm_put_network, ufm_put_port, ufm_delete_object, ufm_show_job;
/* The GUID with which an IPoIB port's DHCP client identifier ends. */
bool ufm_read_client_id(const char *text, uint64_t *guid);
