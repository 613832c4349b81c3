#include "lib/model/catalog.h"

const char *const event_kind_names[EVENT_KIND_COUNT] = {
	[EVENT_CREATE] = "create", [EVENT_USE] = "use",		  [EVENT_DESTROY] = "destroy",
	[EVENT_REF] = "ref",	   [EVENT_UNREF] = "unref",	  [EVENT_TRANSFER] = "transfer",
	[EVENT_POST] = "post",	   [EVENT_COMPLETE] = "complete", [EVENT_PHASE] = "phase",
};

const char *const probe_role_names[ROLE_COUNT] = {
	[ROLE_NONE] = "none",	    [ROLE_FLUSH] = "flush",   [ROLE_EXIT] = "exit",
	[ROLE_AT_EXIT] = "at-exit", [ROLE_UNLOAD] = "unload", [ROLE_LOADER] = "loader",
	[ROLE_ADOPT] = "adopt",
};

const char *const field_format_names[FIELD_FORMAT_COUNT] = {
	[FIELD_UNSIGNED] = "unsigned",
	[FIELD_SIGNED] = "signed",
	[FIELD_POINTER] = "pointer",
};
