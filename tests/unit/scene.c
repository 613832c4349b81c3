#include "tests/unit/scene.h"

#include "lib/analysis/facts.h"
#include "lib/base/vec.h"
#include "lib/report/gather.h"
#include "lib/snapshot/snapshot_file.h"

#define MODULE_START(module) (UINT64_C(0x500000000000) + (module)*UINT64_C(0x100000000))
#define STACK_BYTES 4096
#define FRAME_BYTES 64

static const char *const type_names[SCENE_TYPES] = { "session", "context", "request" };
static const char *const frame_names[SCENE_FRAMES] = { "inner", "entry", "work", "serve", "main" };

static void add_probe(struct catalog *catalog, uint32_t type, enum event_kind kind,
		      enum probe_role role)
{
	*vec_push(&catalog->probes) = (struct probe){
		.pack = xstrdup("example"),
		.symbol = role ? xstrdup(probe_role_names[role])
			       : xasprintf("%s_%s", type_names[type], event_kind_names[kind]),
		.kind = kind,
		.role = role,
		.type = type,
	};
}

static void fill_catalog(struct catalog *catalog)
{
	for (uint32_t type = 0; type < SCENE_TYPES; type++) {
		*vec_push(&catalog->types) =
			(struct object_type){ .pack = xstrdup("example"),
					      .name = xstrdup(type_names[type]),
					      .initial_refs = 1 };
		for (enum event_kind kind = EVENT_CREATE; kind < EVENT_PHASE; kind++)
			add_probe(catalog, type, kind, ROLE_NONE);
	}
	add_probe(catalog, NO_INDEX, EVENT_PHASE, ROLE_EXIT);
	add_probe(catalog, NO_INDEX, EVENT_PHASE, ROLE_AT_EXIT);
	add_probe(catalog, NO_INDEX, EVENT_PHASE, ROLE_UNLOAD);
	add_probe(catalog, CONTEXT, EVENT_USE, ROLE_FLUSH);
}

static struct site site_of(uint32_t frame)
{
	uint32_t module = frame < 2 ? LIBRARY : APP;
	uint64_t start = MODULE_START(module) + UINT64_C(0x1000) * (frame + 1);

	return (struct site){
		.name = frame_names[frame], .start = start, .end = start + 0x100, .module = module
	};
}

static struct frame frame_of(uint32_t frame)
{
	return (struct frame){ .pc = site_of(frame).start + 0x80,
			       .sp = SCENE_SP + (uint64_t)frame * FRAME_BYTES,
			       .interrupted = !frame };
}

static void add_thread(struct scene *scene, uint32_t tid)
{
	struct thread *thread = vec_push(&scene->snapshot.threads);
	struct thread_evidence *evidence = vec_push(&scene->evidence.threads);
	uint8_t sp = cpu_describe(CPU_X86_64)->sp;

	thread->tid = tid;
	thread->regs = (struct regs){ .pc = frame_of(0).pc, .known = 1U << sp };
	thread->regs.value[sp] = SCENE_SP;
	thread->stack = (struct memory){ SCENE_SP, STACK_BYTES, xcalloc(STACK_BYTES, 1) };
	vec_push(&scene->snapshot.record.threads)->tid = tid;
	evidence->complete = true;
	for (uint32_t i = 0; i < SCENE_FRAMES; i++)
		*vec_push(&evidence->frames) =
			(struct evidence_frame){ frame_of(i), site_of(i), NO_INDEX };
}

static void add_module(struct scene *scene, uint32_t module, const char *path, uint32_t caller)
{
	struct call_stack *stack = vec_push(&scene->snapshot.record.stacks);

	*vec_push(&scene->snapshot.modules) =
		(struct module){ .path = xstrdup(path),
				 .start = MODULE_START(module),
				 .end = MODULE_START(module) + 0x10000 };
	*vec_push(&stack->pcs) = site_of(caller).start + 0x40;
	*vec_push(&stack->pcs) = frame_of(SCENE_FRAMES - 1).pc;
	*vec_push(&scene->evidence.callers) = site_of(caller);
}

struct scene *scene_new(void)
{
	struct scene *scene = xnew(struct scene);

	*scene = (struct scene){ .snapshot = { .id = "0123456789abcdef0123456789abcdef",
					       .process.pid = CRASHER },
				 .evidence.snapshot = &scene->snapshot };
	fill_catalog(&scene->snapshot.record.catalog);
	add_module(scene, APP, "/opt/example/server", 2);
	add_module(scene, LIBRARY, "/opt/example/libexample.so", 1);
	add_thread(scene, CRASHER);
	add_thread(scene, OTHER);
	scene_signal(scene, SIGNAL_SEGV, CODE_NOT_MAPPED, 0x18);
	return scene;
}

void scene_free(struct scene *scene)
{
	diagnosis_clear(&scene->diagnosis);
	evidence_clear(&scene->evidence);
	snapshot_clear(&scene->snapshot);
	free(scene);
}

struct event scene_moment(struct scene *scene, uint32_t probe, uint32_t tid, uint64_t pointer)
{
	scene->clock_ns += SCENE_STEP_NS;
	return (struct event){ .probe = probe,
			       .tid = tid,
			       .stack = APP,
			       .object = NO_INDEX,
			       .within = NO_INDEX,
			       .pointer = pointer,
			       .first_ns = scene->clock_ns,
			       .time_ns = scene->clock_ns,
			       .count = 1 };
}

struct object *scene_object(struct scene *scene, uint32_t object)
{
	return &scene->snapshot.record.objects.items[object];
}

uint32_t scene_create(struct scene *scene, uint32_t type, uint64_t pointer)
{
	uint32_t index = (uint32_t)scene->snapshot.record.objects.count;
	uint32_t generation = 1;

	vec_for_each(older, &scene->snapshot.record.objects) {
		if (older->pointer != pointer)
			continue;
		generation++;
		if (!older->replaced_ns)
			older->replaced_ns = scene->clock_ns + SCENE_STEP_NS;
	}
	*vec_push(&scene->snapshot.record.objects) = (struct object){ .type = type,
								      .generation = generation,
								      .pointer = pointer,
								      .size = SCENE_OBJECT_BYTES,
								      .parent = NO_INDEX,
								      .queue = NO_INDEX,
								      .create = 0,
								      .destroy = NO_INDEX,
								      .transfer = NO_INDEX,
								      .post = NO_INDEX,
								      .flush = NO_INDEX };
	scene_event(scene, index, EVENT_CREATE, CRASHER, 0);
	return index;
}

static struct thread_record *thread_of(struct scene *scene, uint32_t tid)
{
	return &scene->snapshot.record.threads.items[tid != CRASHER];
}

struct event *scene_event(struct scene *scene, uint32_t object, enum event_kind kind, uint32_t tid,
			  uint32_t flags)
{
	struct object *owner = scene_object(scene, object);
	uint32_t index = (uint32_t)owner->events.count;
	struct event *event = vec_push(&owner->events);

	*event = scene_moment(scene, SCENE_PROBE(owner->type, kind), tid, owner->pointer);
	event->object = object;
	event->flags = flags;
	if (owner->destroy != NO_INDEX && !(flags & EVENT_NESTED))
		event->flags |= EVENT_STALE;
	*vec_push(&thread_of(scene, tid)->latest) = *event;
	if (kind == EVENT_COMPLETE)
		owner->posts_outstanding = 0;
	if (owner->destroy != NO_INDEX || (flags & (EVENT_FAILED | EVENT_DEFERRED)))
		return event;
	if (kind == EVENT_DESTROY || (flags & EVENT_INFERRED))
		owner->destroy = index;
	if (kind == EVENT_TRANSFER)
		owner->transfer = index;
	if (kind == EVENT_POST) {
		owner->post = index;
		owner->posts_outstanding++;
	}
	return event;
}

void scene_open(struct scene *scene, const struct event *event, uint32_t frame)
{
	*vec_push(&thread_of(scene, event->tid)->calls) =
		(struct call){ *event, frame_of(frame).pc, frame_of(frame).sp };
}

struct clue *scene_clue(struct scene *scene, enum clue_source source, uint64_t value)
{
	struct clue *clue = vec_push(&scene->evidence.clues);

	*clue = (struct clue){ .source = source,
			       .value = value,
			       .frame = source == CLUE_ARGUMENT ? 2 : 0,
			       .reg = 3,
			       .loads = source == CLUE_OPERAND,
			       .certain = true };
	return clue;
}

void scene_gap(struct scene *scene, enum gap_kind kind, uint32_t probe)
{
	scene->clock_ns += UINT64_C(2) * SCENE_STEP_NS;
	*vec_push(&scene->snapshot.record.gaps) =
		(struct gap){ .kind = kind,
			      .probe = probe,
			      .from_ns = scene->clock_ns - SCENE_STEP_NS,
			      .to_ns = scene->clock_ns };
}

void scene_signal(struct scene *scene, int32_t signal, int32_t code, uint64_t address)
{
	scene->snapshot.fault = (struct fault){ .signal = signal,
						.code = code,
						.has_address = code > 0 && code != CODE_KERNEL,
						.address = address };
}

struct site *scene_site(struct scene *scene, uint32_t frame)
{
	return &scene->evidence.threads.items[0].frames.items[frame].site;
}

const struct diagnosis *scene_judge(struct scene *scene)
{
	if (!scene->snapshot.time_ns)
		scene->snapshot.time_ns = scene->clock_ns + SCENE_STEP_NS;
	for (size_t i = 0; i < scene->evidence.threads.count; i++) {
		struct thread_evidence *thread = &scene->evidence.threads.items[i];

		thread->thread = &scene->snapshot.threads.items[i];
		thread->calls.count = 0;
		analysis_find_open_calls(&scene->snapshot, thread);
	}
	diagnosis_clear(&scene->diagnosis);
	analyse(&scene->evidence, &scene->diagnosis);
	scene->snapshot.time_ns = 0;
	return &scene->diagnosis;
}

bool scene_says(const struct scene *scene, const char *words)
{
	vec_for_each(note, &scene->diagnosis.notes)
		if (strstr(*note, words))
			return true;
	return strstr(scene->diagnosis.summary, words);
}
