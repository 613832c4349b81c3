/* The snapshot codec, and what a report makes of whatever it lets through. */
#include <errno.h>

#include "lib/report/report.h"
#include "lib/snapshot/snapshot_file.h"
#include "tests/unit/scene_test.h"

#define WRAPPED(body) "{\"format\":\"obsd-snapshot\",\"version\":1,\"snapshot\":" body "}\nabcdefgh"

static struct snapshot *round_trip(const struct snapshot *snapshot)
{
	CLEANUP(free) void *bytes = NULL;
	struct snapshot *copy = NULL;
	size_t size;

	assert_int_equal(snapshot_encode(snapshot, &bytes, &size), 0);
	assert_int_equal(snapshot_decode(bytes, size, &copy, NULL), 0);
	return copy;
}

static void stage_crash(struct scene *s)
{
	uint32_t session = scene_create(s, SESSION, HERE);

	scene_event(s, session, EVENT_DESTROY, OTHER, EVENT_PENDING | EVENT_INHERITED);
	scene_open(s, scene_event(s, session, EVENT_USE, CRASHER, 0), 2);
	scene_gap(s, GAP_THROTTLED, SCENE_PROBE(REQUEST, EVENT_USE));
	s->snapshot.time_ns = s->clock_ns;
}

static void awkward_values_survive(void **state)
{
	struct scene *s = *state;
	struct thread *thread = s->snapshot.threads.items;

	stage_crash(s);
	s->snapshot.process.comm = xstrdup("a\"\n\x1b\xff\xc3");
	s->snapshot.process.exe = xstrdup("");
	s->snapshot.host.cpu = CPU_ARM64;
	s->snapshot.host.realtime_offset_ns = UINT64_MAX;
	s->snapshot.fault.code = -6;
	thread->regs.value[31] = UINT64_MAX;
	thread->stack.bytes[100] = '\n';
	scene_object(s, 0)->refs = INT64_MIN;

	CLEANUP(snapshot_free) struct snapshot *copy = round_trip(&s->snapshot);
	const struct object *object = copy->record.objects.items;

	assert_string_equal(copy->process.comm, s->snapshot.process.comm);
	assert_string_equal(copy->process.exe, "");
	assert_null(copy->process.unit);
	assert_int_equal(copy->host.cpu, CPU_ARM64);
	assert_true(copy->host.realtime_offset_ns == UINT64_MAX);
	assert_int_equal(copy->fault.code, -6);
	assert_memory_equal(copy->threads.items[0].regs.value, thread->regs.value,
			    sizeof(thread->regs.value));
	assert_memory_equal(copy->threads.items[0].stack.bytes, thread->stack.bytes,
			    thread->stack.size);
	assert_true(object->refs == INT64_MIN);
	assert_int_equal(object->create, 0);
	assert_int_equal(object->parent, NO_INDEX);
	assert_int_equal(object->events.items[1].flags, EVENT_PENDING | EVENT_INHERITED);
}

static void a_copy_gives_the_same_report_and_no_raw_memory(void **state)
{
	struct scene *s = *state;

	stage_crash(s);
	s->snapshot.process.comm = xstrdup("\xff");
	memcpy(s->snapshot.threads.items[0].stack.bytes + 16, "hunter2!", sizeof("hunter2!"));

	CLEANUP(snapshot_free) struct snapshot *copy = round_trip(&s->snapshot);
	json_auto_t *first = report_build(&s->snapshot, NULL);
	json_auto_t *second = report_build(copy, NULL);
	CLEANUP(free) char *text = json_dumps(first, 0);

	assert_true(json_equal(first, second));
	assert_string_equal(json_string_value(json_object_get(first, "comm")), "\\xff");
	assert_null(strstr(text, "hunter2"));
	assert_null(strstr(text, "21327265746e7568"));
}

static void every_cut_is_refused(void **state)
{
	struct scene *s = *state;

	CLEANUP(free) void *bytes = NULL;
	struct snapshot *copy = NULL;
	size_t size;

	assert_int_equal(snapshot_encode(&s->snapshot, &bytes, &size), 0);
	for (size_t cut = 0; cut < size; cut += 1 + cut / 16)
		assert_int_equal(snapshot_decode(bytes, cut, &copy, NULL), -EINVAL);
}

static void unknown_keys_are_ignored_and_missing_ones_default(void **state)
{
	const char *text =
		WRAPPED("{\"later\":[1],\"memory\":[{\"address\":\"0x10\",\"at\":2,\"size\":3}],"
			"\"record\":{\"gaps\":[{}]}}");
	CLEANUP(snapshot_free) struct snapshot *snapshot = NULL;

	(void)state;
	assert_int_equal(snapshot_decode(text, strlen(text), &snapshot, NULL), 0);
	assert_memory_equal(snapshot->memory.items[0].bytes, "cde", 3);
	assert_int_equal(snapshot->record.gaps.items[0].probe, NO_INDEX);

	json_auto_t *report = report_build(snapshot, NULL);

	assert_non_null(json_object_get(report, "verdict"));
}

static void damage_is_named(void **state)
{
	static const char *const cases[][2] = {
		{ "{\"format\":\"obsd-snapshot\",\"version\":2}", "use a newer obsd" },
		{ "{\"version\":1}", "not an obsd snapshot" },
		{ WRAPPED("{\"id\":\"../x\"}"), "\"id\"" },
		{ WRAPPED("{\"outcome\":\"melted\"}"), "\"outcome\"" },
		{ WRAPPED("{\"process\":{\"pid\":4294967296}}"), "\"pid\"" },
		{ WRAPPED("{\"record\":{\"phases\":[{}]}}"), "\"probe\"" },
		{ WRAPPED("{\"record\":{\"gaps\":[{\"probe\":0}]}}"), "\"probe\"" },
		{ WRAPPED("{\"record\":{\"catalog\":{\"types\":[{\"name\":\"t\"}]},"
			  "\"objects\":[{\"type\":0,\"destroy\":0}]}}"),
		  "\"destroy\"" },
		{ WRAPPED("{\"memory\":[{\"address\":0,\"at\":1,\"size\":8}]}"), "\"memory\"" },
		{ WRAPPED("{\"memory\":[{\"address\":0,\"at\":0,\"size\":8},"
			  "{\"address\":0,\"at\":0,\"size\":8}]}"),
		  "\"memory\"" },
	};
	struct snapshot *snapshot = NULL;
	struct error error;

	(void)state;
	for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
		assert_true(snapshot_decode(cases[i][0], strlen(cases[i][0]), &snapshot, &error) <
			    0);
		if (!strstr(error.message, cases[i][1]))
			fail_msg("%s: %s", cases[i][0], error.message);
	}
	assert_null(snapshot);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		SCENE_TEST(awkward_values_survive),
		SCENE_TEST(a_copy_gives_the_same_report_and_no_raw_memory),
		SCENE_TEST(every_cut_is_refused),
		cmocka_unit_test(unknown_keys_are_ignored_and_missing_ones_default),
		cmocka_unit_test(damage_is_named),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
