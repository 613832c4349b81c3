/* One table of settings serves the file, where a dot is a level of nesting, and the flags. */
#include "lib/config/config.h"

#include <errno.h>

#include "lib/base/clock.h"
#include "lib/base/units.h"
#include "lib/base/vec.h"
#include "lib/config/sinks.h"

#define MIB (UINT64_C(1) << 20)
#define DAY_NS (86400 * NS_PER_S)
#define AT(member) offsetof(struct config, member)

enum setting_type {
	SETTING_TEXT,
	SETTING_PATH,
	SETTING_TEXTS,
	SETTING_PATHS,
	SETTING_NUMBER,
	SETTING_SHARE,
	SETTING_SINKS,
};

struct setting {
	const char *key;
	enum setting_type type;
	size_t offset;
	/* A number's spelling, and its limits in that spelling. */
	int (*parse)(const char *text, uint64_t *value, struct error *error);
	const char *min;
	const char *max;
};

int config_parse_timeout(const char *text, uint64_t *ns, struct error *error)
{
	bool bare = *text && strspn(text, "0123456789.") == strlen(text);
	CLEANUP(free) char *duration = xasprintf("%s%s", text, bare ? "s" : "");

	return units_parse_duration(duration, ns, error);
}

static int parse_ring_size(const char *text, uint64_t *bytes, struct error *error)
{
	uint64_t size = 0;
	int err = units_parse_size(text, &size, error);

	if (err)
		return err;
	if (size & (size - 1))
		return error_set(error, -EINVAL, "%.64s is not a power of two, such as 8MiB", text);
	*bytes = size;
	return 0;
}

#define PLAIN(name, kind, member)                                                                  \
	{                                                                                          \
		name, kind, AT(member), NULL, NULL, NULL                                           \
	}
#define NUMBER(name, member, parse, min, max)                                                      \
	{                                                                                          \
		name, SETTING_NUMBER, AT(member), parse, min, max                                  \
	}

static const struct setting settings[] = {
	PLAIN("db", SETTING_PATH, db),
	PLAIN("group", SETTING_TEXT, group),
	PLAIN("rules", SETTING_PATHS, rules),
	PLAIN("enable", SETTING_TEXTS, enable),
	PLAIN("disable", SETTING_TEXTS, disable),
	PLAIN("watch.cgroups", SETTING_TEXTS, cgroups),
	PLAIN("watch.units", SETTING_TEXTS, units),
	PLAIN("watch.executables", SETTING_TEXTS, executables),
	NUMBER("history.events", history_events, units_parse_count, "1", "4096"),
	NUMBER("history.memory", history_bytes, units_parse_size, "64KiB", "1TiB"),
	NUMBER("ring_size", ring_bytes, parse_ring_size, "4KiB", "1GiB"),
	NUMBER("hang_timeout", hang_ns, config_parse_timeout, "1ms", "1d"),
	PLAIN("budget.share", SETTING_SHARE, budget),
	NUMBER("budget.burst", budget.burst_ns, units_parse_duration, "0", "1h"),
	NUMBER("retention.max_size", retention.max_bytes, units_parse_size, "64KiB", "1024TiB"),
	NUMBER("retention.max_age", retention.max_age_ns, units_parse_duration, "1s", "100y"),
	NUMBER("retention.snapshot_max_size", retention.snapshot_max_bytes, units_parse_size,
	       "4KiB", "1024TiB"),
	NUMBER("retention.snapshot_max_age", retention.snapshot_max_age_ns, units_parse_duration,
	       "1s", "100y"),
	PLAIN("export.metrics_listen", SETTING_TEXT, export.metrics_listen),
	PLAIN("export.metrics_textfile", SETTING_PATH, export.metrics_textfile),
	NUMBER("export.outbox_limit", export.outbox_limit, units_parse_count, "1", "10000000"),
	PLAIN("export.sinks", SETTING_SINKS, export),
};

static const char *const sections[] = { "watch", "history", "budget", "retention", "export" };

struct config_reader {
	struct document *document;
	struct config *config;
	unsigned int set_on[ARRAY_SIZE(settings)]; /* the line */
};

void config_init(struct config *config)
{
	*config = (struct config){
		.db = xstrdup(CONFIG_DEFAULT_DB),
		.group = xstrdup("obsd"),
		.history_events = 32,
		.history_bytes = 128 * MIB,
		.ring_bytes = 8 * MIB,
		.hang_ns = 10 * NS_PER_S,
		.budget = { .share = 0.005, .burst_ns = 250 * NS_PER_MS },
		.retention = { .max_bytes = 512 * MIB,
			       .max_age_ns = 90 * DAY_NS,
			       .snapshot_max_bytes = 256 * MIB,
			       .snapshot_max_age_ns = 7 * DAY_NS },
		.export = { .outbox_limit = 10000 },
	};
}

char *config_path(const struct document *document, const char *path)
{
	const char *slash = document->path ? strrchr(document->path, '/') : NULL;

	if (!slash || *path == '/')
		return xstrdup(path);
	return xasprintf("%.*s/%s", (int)(slash - document->path), document->path, path);
}

static int set_number(const struct setting *setting, const char *text, uint64_t *number,
		      struct error *error)
{
	uint64_t value = 0;
	uint64_t min = 0;
	uint64_t max = 0;
	int err = setting->parse(text, &value, error);

	if (err)
		return err;
	setting->parse(setting->min, &min, NULL);
	setting->parse(setting->max, &max, NULL);
	if (value < min || value > max)
		return error_set(error, -ERANGE, "%.64s is not from %s to %s", text, setting->min,
				 setting->max);
	*number = value;
	return 0;
}

static int set_share(const char *text, struct budget_config *budget, struct error *error)
{
	double share = 0;

	/* A tool that rewrites YAML 1.1 turns off into false. */
	if (strcasecmp(text, "off") == 0 || strcasecmp(text, "false") == 0) {
		budget->off = true;
		return 0;
	}
	if (units_parse_percentage(text, &share, NULL) || share <= 0)
		return error_set(error, -EINVAL,
				 "\"%.64s\" is neither off nor a percentage above 0, such as 0.5%%",
				 text);
	budget->off = false;
	budget->share = share;
	return 0;
}

static bool is_list(const struct setting *setting)
{
	return setting->type == SETTING_TEXTS || setting->type == SETTING_PATHS;
}

static int set_value(struct config_reader *reader, const struct setting *setting, const char *text,
		     struct error *error)
{
	void *member = (char *)reader->config + setting->offset;
	bool is_path = setting->type == SETTING_PATH || setting->type == SETTING_PATHS;

	if (setting->type == SETTING_NUMBER)
		return set_number(setting, text, member, error);
	if (setting->type == SETTING_SHARE)
		return set_share(text, member, error);
	if (!*text)
		return error_set(error, -EINVAL, "the value is empty; leave the key out instead");

	char *copy = is_path ? config_path(reader->document, text) : xstrdup(text);

	if (is_list(setting)) {
		*vec_push((string_vec *)member) = copy;
	} else {
		free(*(char **)member);
		*(char **)member = copy;
	}
	return 0;
}

static void read_value(struct config_reader *reader, const struct setting *setting,
		       const struct node *node)
{
	const char *text = document_text(reader->document, node);
	struct error error;

	if (text && set_value(reader, setting, text, &error))
		document_fail(reader->document, node->line, "%s: %s", setting->key, error.message);
}

static void read_list(struct config_reader *reader, const struct setting *setting,
		      const struct node *node)
{
	for (size_t i = 0; i < node_count(node); i++)
		read_value(reader, setting, node_item(node, i));
}

static const struct setting *find_setting(struct document *document, unsigned int line,
					  const char *key)
{
	const char *known[ARRAY_SIZE(settings) + ARRAY_SIZE(sections)];
	size_t section = strcspn(key, ".");
	const char *leaf = key[section] ? key + section + 1 : key;
	size_t count = 0;

	if (strcasecmp(key, "budget") == 0)
		key = "budget.share";
	for (size_t i = 0; i < ARRAY_SIZE(settings); i++)
		if (strcasecmp(key, settings[i].key) == 0)
			return &settings[i];
	for (size_t i = 0; i < ARRAY_SIZE(settings); i++) {
		const char *name = settings[i].key;
		const char *dot = strchr(name, '.');

		if (strcasecmp(leaf, dot ? dot + 1 : name) == 0)
			document_fail(document, line, "unknown key \"%.64s\"; did you mean \"%s\"?",
				      key, name);
		if (key[section] ? strncasecmp(key, name, section + 1) == 0 : !dot)
			known[count++] = name;
	}
	if (!count || !key[section])
		for (size_t i = 0; i < ARRAY_SIZE(sections); i++)
			known[count++] = sections[i];
	document_fail_unknown(document, line, "key", key, known, count);
	return NULL;
}

static void read_setting(struct config_reader *reader, const char *key,
			 const struct node_entry *entry)
{
	struct document *document = reader->document;
	const struct setting *setting = find_setting(document, entry->key->line, key);

	if (!setting)
		return;

	unsigned int *set_on = &reader->set_on[setting - settings];

	if (*set_on)
		document_fail(document, entry->key->line,
			      "\"%s\" is given twice; the first is on line %u", key, *set_on);
	*set_on = entry->key->line;
	if (setting->type == SETTING_SINKS) {
		sinks_free(&reader->config->export);
		sinks_read(document, entry->value, &reader->config->export);
	} else if (is_list(setting)) {
		read_list(reader, setting, entry->value);
	} else {
		read_value(reader, setting, entry->value);
	}
}

static bool opens_section(const struct node_entry *entry)
{
	if (strcasecmp(entry->key->text, "budget") == 0 && entry->value->kind == NODE_SCALAR)
		return false;
	for (size_t i = 0; i < ARRAY_SIZE(sections); i++)
		if (strcasecmp(entry->key->text, sections[i]) == 0)
			return true;
	return false;
}

static void read_config(struct document *document, struct config *config)
{
	struct config_reader reader = { .document = document, .config = config };

	if (!document_expect(document, document->root, NODE_MAP))
		return;
	vec_for_each(entry, &document->root->entries) {
		if (!opens_section(entry)) {
			read_setting(&reader, entry->key->text, entry);
		} else if (document_expect(document, entry->value, NODE_MAP)) {
			vec_for_each(inner, &entry->value->entries) {
				CLEANUP(free)
				char *key = xasprintf("%s.%s", entry->key->text, inner->key->text);

				read_setting(&reader, key, inner);
			}
		}
	}
}

/* A rehearsal finds any failure before the caller's settings are touched. */
static int apply(struct document *document, struct config *config)
{
	struct config rehearsal = { 0 };

	read_config(document, &rehearsal);
	config_free(&rehearsal);
	if (!document->status)
		read_config(document, config);
	return document->status;
}

int config_load(const char *path, struct config *config, struct error *error)
{
	CLEANUP(document_free) struct document document = { .path = path, .error = error };
	int err = document_load(&document);

	return err ? err : apply(&document, config);
}

int config_parse(const char *path, const char *text, size_t size, struct config *config,
		 struct error *error)
{
	CLEANUP(document_free) struct document document = { .path = path, .error = error };
	int err = document_parse(&document, text, size);

	return err ? err : apply(&document, config);
}

int config_set(struct config *config, const char *key, const char *value, struct error *error)
{
	CLEANUP(document_free) struct document document = { .error = error };
	struct config_reader reader = { .document = &document, .config = config };
	const struct setting *setting = find_setting(&document, 0, key);
	struct error cause;

	if (!setting)
		return document.status;
	if (is_list(setting) && value[0] == '[' && value[strlen(value) - 1] == ']') {
		if (!document_parse(&document, value, strlen(value)))
			read_list(&reader, setting, document.root);
	} else if (setting->type != SETTING_SINKS) {
		if (set_value(&reader, setting, value, &cause))
			document_fail(&document, 0, "%s: %s", setting->key, cause.message);
	} else if (!document_parse(&document, value, strlen(value)) &&
		   document_expect(&document, document.root, NODE_MAP)) {
		sinks_read(&document, document.root, &config->export);
	}
	return document.status;
}

void config_free(struct config *config)
{
	free(config->db);
	free(config->group);
	string_vec_free(&config->rules);
	string_vec_free(&config->enable);
	string_vec_free(&config->disable);
	string_vec_free(&config->cgroups);
	string_vec_free(&config->units);
	string_vec_free(&config->executables);
	free(config->export.metrics_listen);
	free(config->export.metrics_textfile);
	sinks_free(&config->export);
	*config = (struct config){ 0 };
}
