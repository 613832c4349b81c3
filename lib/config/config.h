/* The daemon's settings: defaults, then one YAML file. packaging/obsd.yaml explains each key. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#include "lib/base/error.h"
#include "lib/model/vec.h"

#define CONFIG_DEFAULT_DB "/var/lib/obsd/obsd.db"

enum sink_kind {
	SINK_OTLP,
	SINK_SENTRY,
	SINK_WEBHOOK,
	SINK_JOURNAL,
};

struct sink_config {
	enum sink_kind kind;
	char *name; /* unique; names its outbox and its metrics */
	char *url;
	char *url_file;	    /* for a URL that is a secret, such as a Sentry DSN */
	char *token_file;   /* sent as a bearer token */
	char *headers_file; /* "Name: value" lines */
	char *ca_file;
	bool redact;
	uint64_t timeout_ns; /* 10 s */
};

struct export_config {
	char *metrics_listen; /* "PORT" (on loopback) or "ADDRESS:PORT"; NULL: no listener */
	char *metrics_textfile;
	uint64_t outbox_limit; /* incidents waiting for each sink; 10,000 */
	VEC(struct sink_config) sinks;
};

struct retention {
	uint64_t max_bytes;	      /* the database; 512 MiB */
	uint64_t max_age_ns;	      /* 90 days */
	uint64_t snapshot_max_bytes;  /* 256 MiB */
	uint64_t snapshot_max_age_ns; /* 7 days */
};

struct budget_config {
	bool off;
	double share;	   /* of the process's CPU time or of one core, whichever is more; 0.005 */
	uint64_t burst_ns; /* 250 ms */
};

struct config {
	char *db;
	char *group; /* may read the database; "obsd", if that group exists */
	string_vec rules;
	string_vec enable;
	string_vec disable;
	/* Only processes in `cgroups`, if any are named; of those, any that match a glob below. */
	string_vec cgroups;
	string_vec units;
	string_vec executables;
	uint64_t history_events; /* for each object; 32 */
	uint64_t history_bytes;	 /* 128 MiB */
	uint64_t ring_bytes;	 /* the event ring, a power of two; 8 MiB */
	uint64_t hang_ns;	 /* 10 s */
	struct budget_config budget;
	struct retention retention;
	struct export_config export;
};

void config_init(struct config *config);

/* On failure `config` is unchanged, and the message reads "FILE:LINE: cause". */
int config_load(const char *path, struct config *config, struct error *error);
int config_parse(const char *path, const char *text, size_t size, struct config *config,
		 struct error *error);

/* Sets one key, such as "history.events" or "budget.share", as a flag does. A list grows. */
int config_set(struct config *config, const char *key, const char *value, struct error *error);

void config_free(struct config *config);
