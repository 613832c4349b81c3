/* The control socket of lib/base/control.h. No client can make the daemon wait. */
#pragma once

#include <jansson.h>
#include <systemd/sd-event.h>

#include "lib/config/config.h"

struct server;
struct client;

/* Must lead to one server_reply(), now or later. It borrows the request. */
typedef void request_handler(void *context, struct client *client, const json_t *request,
			     uid_t peer);

int server_open(sd_event *loop, const struct config *config, request_handler *handler,
		void *context, struct server **opened, struct error *error);

/* Takes the reply. */
void server_reply(struct client *client, json_t *reply);

void server_close(struct server *server);
