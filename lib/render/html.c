/*
 * One page that needs nothing else. The reports are in it as JSON, which the scripts in page/ turn
 * into elements without ever parsing markup, and its policy lets nothing load or connect.
 */
#include <inttypes.h>
#include <sys/random.h>

#include "lib/base/clock.h"
#include "lib/base/embed.h"
#include "lib/render/blame.h"
#include "lib/render/field.h"
#include "lib/render/format.h"
#include "lib/render/sections.h"

/* Of each signature, besides its last in the file. The rest of a crash loop is only counted. */
#define FULL_REPORTS 20

EMBED_TEXT(page_html, "lib/render/page/page.html");
EMBED_TEXT(page_css, "lib/render/page/page.css");
EMBED_TEXT(page_words_js, "lib/render/page/words.js");
EMBED_TEXT(page_axis_js, "lib/render/page/axis.js");
EMBED_TEXT(page_timeline_js, "lib/render/page/timeline.js");
EMBED_TEXT(page_incident_js, "lib/render/page/incident.js");
EMBED_TEXT(page_groups_js, "lib/render/page/groups.js");

/* Writes the template from `at`, filling in {{names}}, up to {{reports}} or the end. */
static void write_template(const struct export_file *file, const char *at)
{
	const char *const parts[][2] = {
		{ "{{nonce}}", field_text(file->memory, "nonce") },
		{ "{{version}}", OBSD_VERSION },
		{ "{{page.css}}", page_css },
		{ "{{words.js}}", page_words_js },
		{ "{{axis.js}}", page_axis_js },
		{ "{{timeline.js}}", page_timeline_js },
		{ "{{incident.js}}", page_incident_js },
		{ "{{groups.js}}", page_groups_js },
	};

	for (const char *mark; (mark = strstr(at, "{{")); at = strstr(mark, "}}") + 2) {
		fwrite(at, 1, mark - at, file->out);
		if (strncmp(mark, "{{reports}}", strlen("{{reports}}")) == 0)
			return;
		for (size_t i = 0; i < ARRAY_SIZE(parts); i++)
			if (strncmp(mark, parts[i][0], strlen(parts[i][0])) == 0)
				fputs(parts[i][1], file->out);
	}
	fputs(at, file->out);
}

/* Takes `record`. With no '<' in it, no string can end the element that holds it. */
static void write_record(FILE *out, json_t *record)
{
	CLEANUP(free) char *text = json_dumps(record, JSON_COMPACT | JSON_ENSURE_ASCII);

	for (const char *at = text; at && *at; at++) {
		if (strchr("<>&\x7f", *at))
			fprintf(out, "\\u%04x", (unsigned)*at);
		else
			fputc(*at, out);
	}
	fputc('\n', out);
	json_decref(record);
}

static void write_brief(FILE *out, const json_t *report)
{
	static const char *const keys[] = { "id", "time", "pid", "comm", "outcome", "signature" };
	json_t *brief = json_object();

	for (size_t i = 0; i < ARRAY_SIZE(keys); i++)
		json_object_set(brief, keys[i], json_object_get(report, keys[i]));
	write_record(out, json_pack("{so}", "report", brief));
}

static json_t *section_json(void (*section)(struct pen *pen, const json_t *report),
			    const json_t *report)
{
	CLEANUP(free) char *text = section_as_text(section, report);

	return json_string(text);
}

static void mark_own_frame(const json_t *report, const json_t *stack)
{
	json_object_set_new(json_array_get(stack, blame_own_frame(report, stack)), "own",
			    json_true());
}

/* The sentences come from the text report, so that the two never disagree. */
static void write_full(FILE *out, const json_t *report)
{
	json_t *copy = json_deep_copy(report);
	const char *turn = field_is(json_object_get(copy, "verdict"), "kind", "use-after-transfer")
				   ? "transfer"
				   : "destroy";

	json_object_del(copy, "modules");
	mark_own_frame(copy, json_object_get(copy, "backtrace"));
	field_for_each(suspect, copy, "suspects") {
		const json_t *cause =
			suspect_index == 0 && blame_count(copy) ? blame_event(suspect, turn) : NULL;

		field_for_each(event, suspect, "events") {
			mark_own_frame(copy, json_object_get(event, "stack"));
			if (event == cause)
				json_object_set_new(event, "cause", json_true());
		}
	}
	write_record(out, json_pack("{so si so? so? so?}", "report", copy, "blamed",
				    (int)blame_count(report), "ending",
				    section_json(section_ending, report), "coverage",
				    section_json(section_coverage, report), "evidence",
				    section_json(section_evidence, report)));
}

static void begin_page(struct export_file *file)
{
	uint64_t random[2] = { 0 };

	if (getrandom(random, sizeof(random), 0) < 0)
		random[0] = realtime_ns();

	CLEANUP(free) char *nonce = xasprintf("%016" PRIx64 "%016" PRIx64, random[0], random[1]);

	file->memory = json_pack("{ss s{} s{}}", "nonce", nonce, "counts", "held");
	write_template(file, page_html);
}

static void add_report(struct export_file *file, json_t *report)
{
	const char *signature = field_text_or(report, "signature", "");
	json_t *counts = json_object_get(file->memory, "counts");
	json_t *held = json_object_get(file->memory, "held");
	long long count = field_number(counts, signature) + 1;

	json_object_set_new(counts, signature, json_integer(count));
	if (count <= FULL_REPORTS) {
		write_full(file->out, report);
		return;
	}
	if (json_object_get(held, signature))
		write_brief(file->out, json_object_get(held, signature));
	json_object_set(held, signature, report);
}

static void end_page(struct export_file *file)
{
	const char *signature;
	json_t *report;

	json_object_foreach(json_object_get(file->memory, "held"), signature, report)
		write_full(file->out, report);
	write_template(file, strstr(page_html, "{{reports}}") + strlen("{{reports}}"));
	json_decref(TAKE(file->memory));
}

const struct format format_html = {
	.name = "html",
	.extension = ".html",
	.begin = begin_page,
	.add = add_report,
	.end = end_page,
};
