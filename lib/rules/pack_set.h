/* The shipped packs plus the user's, with the switches of the configuration applied. */
#pragma once

#include "lib/rules/pack.h"

struct pack_set {
	VEC(struct pack *) packs;
	string_vec errors; /* one line for each pack, path or switch that was left out */
};

/*
 * Loads the shipped packs, found relative to the executable, then each file or folder of `paths`.
 * A later pack replaces an earlier one of the same name, and a bad one does not stop the rest.
 */
void pack_set_load(struct pack_set *set, const string_vec *paths);

/*
 * Sets the `enabled` flags and `programs`. A switch is PACK, PACK@PROGRAM (a glob on the
 * executable's base name; only to enable) or PACK:FUNCTION (a glob). Disabling wins.
 */
void pack_set_switch(struct pack_set *set, const string_vec *enable, const string_vec *disable);

void pack_set_free(struct pack_set *set);
