/* Capture's part of `obsctl status`: what is watched, and what each probe has done and cost. */
#pragma once

#include <jansson.h>

#include "daemon/capture/capture.h"

/* Adds its keys to the object. Call capture_health() first, which reads the meters. */
void capture_status(struct capture *capture, json_t *status);
