#include "lib/model/record.h"
#include "lib/render/blame.h"
#include "lib/render/field.h"
#include "lib/render/sections.h"
#include "lib/render/words.h"

#define NAMED_SYMBOLS 3
#define SIGNATURE_PREFIX 8

static const char *const gap_meanings[GAP_KIND_COUNT] = {
	[GAP_LATE] = "code could run before its probes were attached",
	[GAP_LOST] = "events were lost",
	[GAP_THROTTLED] = "probes were detached to keep the cost budget",
	[GAP_UNATTACHED] = "probes could not be attached",
	[GAP_EVICTED] = "objects were forgotten to keep the memory cap",
	[GAP_CAPTURE] = "part of the crash could not be captured",
};

/* All of a report's gaps of one kind. */
struct gap_total {
	json_t *symbols; /* the keys */
	long long count;
	int64_t from_ns;
	int64_t to_ns;
	bool lasts;
};

static struct gap_total add_up_gaps(const json_t *report, const char *kind)
{
	struct gap_total total = { .symbols = json_object() };

	field_for_each(gap, report, "gaps") {
		int64_t from_ns = field_time_ns(gap, "from");
		int64_t to_ns = field_time_ns(gap, "to");

		if (!field_is(gap, "kind", kind))
			continue;
		if (__builtin_add_overflow(total.count, field_number(gap, "count"), &total.count))
			total.count = 0;
		if (field_text(gap, "symbol"))
			json_object_set_new(total.symbols, field_text(gap, "symbol"), json_true());
		if (from_ns && (!total.from_ns || from_ns < total.from_ns))
			total.from_ns = from_ns;
		if (to_ns > total.to_ns)
			total.to_ns = to_ns;
		total.lasts |= !to_ns;
	}
	return total;
}

static void print_symbols(struct pen *pen, json_t *symbols)
{
	size_t count = json_object_size(symbols);
	size_t named = 0;
	const char *symbol;
	json_t *unused;

	json_object_foreach(symbols, symbol, unused) {
		if (named == NAMED_SYMBOLS)
			break;
		pen_write(pen, INK_PLAIN, "%s%s", named++ ? ", " : ": ", symbol);
	}
	if (count > named)
		pen_write(pen, INK_PLAIN, " and %zu more", count - named);
}

static const char *meaning_of(const char *kind)
{
	for (size_t i = 0; i < GAP_KIND_COUNT; i++)
		if (gap_meanings[i] && strcmp(kind, gap_kind_names[i]) == 0)
			return gap_meanings[i];
	return "something may have been missed";
}

static void print_gaps(struct pen *pen, const json_t *report, const char *kind)
{
	struct gap_total total = add_up_gaps(report, kind);
	json_auto_t *symbols = total.symbols;
	int64_t origin_ns = field_time_ns(report, "time");

	pen_write(pen, INK_WARNING, "Gap (%s): ", kind);
	pen_write(pen, INK_PLAIN, "%s", meaning_of(kind));
	if (total.count > 0)
		pen_write(pen, INK_PLAIN, " (%s)", words_count(total.count).text);
	if (total.from_ns && total.from_ns != origin_ns)
		pen_write(pen, INK_PLAIN, ", from %s",
			  words_relative(total.from_ns, origin_ns).text);
	if (!total.lasts && total.to_ns != origin_ns)
		pen_write(pen, INK_PLAIN, " until %s", words_relative(total.to_ns, origin_ns).text);
	else if (total.from_ns && total.from_ns != origin_ns)
		pen_write(pen, INK_PLAIN, " on");
	print_symbols(pen, symbols);
	pen_end_line(pen);
}

static void print_attachment(struct pen *pen, const json_t *report, const json_t *coverage)
{
	int64_t since_ns = field_time_ns(coverage, "watched_since");
	int64_t now_ns = field_time_ns(report, "time");

	if (blame_count(report)) {
		field_for_each(event, field_item(report, "suspects", 0), "events") {
			if (field_is(event, "event", "create")) {
				pen_write(pen, INK_PLAIN, "attached before the object existed, ");
				return;
			}
		}
	}
	if (since_ns && now_ns > since_ns)
		pen_write(pen, INK_PLAIN, "watched for %s, ",
			  words_duration(now_ns - since_ns).text);
}

static void print_summary(struct pen *pen, const json_t *report, const json_t *coverage)
{
	long long wanted = field_number(coverage, "probes_wanted");
	long long lost = field_number(coverage, "events_lost");
	long long recovered = field_number(coverage, "recovered_faults");
	bool some_lost = lost > 0;

	field_for_each(gap, report, "gaps")
		some_lost |= field_is(gap, "kind", gap_kind_names[GAP_LOST]);
	pen_write(pen, INK_PLAIN, "Coverage: ");
	if (wanted) {
		print_attachment(pen, report, coverage);
		pen_write(pen, INK_PLAIN, "%lld of %lld probe%s, ",
			  field_number(coverage, "probes_attached"), wanted, words_plural(wanted));
	}
	if (lost > 0)
		pen_write(pen, INK_WARNING, "%s event%s lost", words_count(lost).text,
			  words_plural(lost));
	else if (some_lost)
		pen_write(pen, INK_WARNING, "some events lost");
	else
		pen_write(pen, INK_PLAIN,
			  wanted ? "no events lost"
				 : "no probes in this process, so no object has a history");
	if (recovered > 0)
		pen_write(pen, INK_PLAIN, "; the program had recovered from %s fault%s",
			  words_count(recovered).text, words_plural(recovered));
	pen_end_line(pen);
	if (json_is_false(json_object_get(coverage, "symbols")))
		pen_line(
			pen, INK_WARNING,
			"The program's files could not be read, so frames lack names: try 'obsctl symbolize'");
}

void section_coverage(struct pen *pen, const json_t *report)
{
	const json_t *coverage = json_object_get(report, "coverage");
	json_auto_t *told = json_object();

	if (json_is_object(coverage))
		print_summary(pen, report, coverage);
	else
		pen_line(pen, INK_PLAIN, "Coverage: unknown");
	field_for_each(gap, report, "gaps") {
		const char *kind = field_text(gap, "kind");

		if (kind && !json_object_get(told, kind))
			print_gaps(pen, report, kind);
		json_object_set_new(told, kind, json_true());
	}
}

void section_seen(struct pen *pen, const json_t *report)
{
	const json_t *seen = json_object_get(report, "seen");
	const char *signature = field_text(report, "signature");
	long long count = field_number(seen, "count");
	int64_t first_ns = field_time_ns(seen, "first");
	int64_t last_ns = field_time_ns(seen, "last");

	if (count < 1 || !signature || field_is(report, "outcome", "snapshot"))
		return;
	pen_write(pen, INK_PLAIN, "Seen %s", words_times(count).text);
	if (count > 1 && first_ns && last_ns > first_ns)
		pen_write(pen, INK_PLAIN, " in %s", words_duration(last_ns - first_ns).text);
	if (count > 1)
		pen_write(pen, INK_FAINT, " (obsctl list %s--signature %.*s)",
			  field_is(report, "outcome", "violation") ? "--violations " : "",
			  SIGNATURE_PREFIX, signature);
	pen_end_line(pen);
}
