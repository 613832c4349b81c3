/*
 * Where observers listen: each has a socket DB.run/PID.sock. A client sends one line of JSON and
 * reads one JSON object, up to the end of the stream. The protocol is private to one release.
 */
#pragma once

#include <sys/un.h>

#define CONTROL_FOLDER_SUFFIX ".run"
#define CONTROL_SOCKET_SUFFIX ".sock"

/* A socket's path may be only 107 bytes long, so this goes through a descriptor of its folder. */
struct sockaddr_un control_address(int folder_fd, const char *name);

/* Returns a connected socket. -ECONNREFUSED: its observer has gone. */
int control_connect(int folder_fd, const char *name);
