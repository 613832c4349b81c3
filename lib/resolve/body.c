#include "lib/resolve/body.h"

#include <errno.h>

#include "lib/base/vec.h"
#include "lib/resolve/callee.h"
#include "lib/resolve/unwind.h"

#define FRAMELESS_PART_MAX_BYTES 4096

static bool range_has(struct range range, uint64_t address)
{
	return address >= range.start && address < range.end;
}

bool body_covers(const struct body *body, uint64_t address)
{
	vec_for_each(part, &body->parts)
		if (range_has(*part, address))
			return true;
	return false;
}

/* The first node at or after `address`. */
static uint32_t lower_bound(const struct body *body, uint64_t address)
{
	size_t low = 0;
	size_t high = body->nodes.count;

	while (low < high) {
		size_t middle = low + (high - low) / 2;

		if (body->nodes.items[middle].insn.address < address)
			low = middle + 1;
		else
			high = middle;
	}
	return (uint32_t)low;
}

uint32_t body_find(const struct body *body, uint64_t address)
{
	uint32_t at = lower_bound(body, address);
	bool found = at < body->nodes.count && body->nodes.items[at].insn.address == address;

	return found ? at : BODY_NOWHERE;
}

uint32_t body_find_call(const struct body *body, uint64_t return_address)
{
	uint32_t at = lower_bound(body, return_address);
	const struct insn *insn = at ? &body->nodes.items[at - 1].insn : NULL;
	bool found = insn && insn->flow == FLOW_CALL && insn_end(insn) == return_address;

	return found ? at - 1 : BODY_NOWHERE;
}

uint32_t body_next(const struct body *body, uint32_t node)
{
	const struct node *at = &body->nodes.items[node];
	bool adjacent = node + 1 < body->nodes.count && at[1].insn.address == insn_end(&at->insn);

	return adjacent ? node + 1 : BODY_NOWHERE;
}

/* The nearest address in the range that a known instruction jumps to, or else its end. */
static uint64_t next_known_boundary(const struct body *body, struct range range)
{
	vec_for_each(node, &body->nodes)
		if (insn_jumps(&node->insn) && range_has(range, node->insn.target))
			range.end = node->insn.target;
	return range.end;
}

static int compare_nodes(const void *left, const void *right)
{
	uint64_t a = ((const struct node *)left)->insn.address;
	uint64_t b = ((const struct node *)right)->insn.address;

	return (a > b) - (a < b);
}

static void add_part(struct body *body, struct range part)
{
	enum {
		MAX_HOLES = 256
	};
	struct insn insn;

	*vec_push(&body->parts) = part;
	for (uint64_t at = part.start; at < part.end;) {
		bool room = body->nodes.count < BODY_MAX_INSNS && body->holes.count < MAX_HOLES;

		if (room && decoder_read(body->decoder, at, &insn) == 0 &&
		    insn.size <= part.end - at) {
			vec_push(&body->nodes)->insn = insn;
			at = insn_end(&insn);
			continue;
		}

		struct range rest = { at + 1, part.end };
		struct range hole = { at, room ? next_known_boundary(body, rest) : part.end };

		*vec_push(&body->holes) = hole;
		body->irregular = true;
		at = hole.end;
	}
	if (body->parts.count > 1)
		vec_sort(&body->nodes, compare_nodes);
}

/* With no frame and no name, only this tells a cold part from a function that is tail-called. */
static bool jumps_back(const struct body *body, struct range range)
{
	struct insn insn;

	if (range.end - range.start > FRAMELESS_PART_MAX_BYTES)
		return false;
	for (uint64_t at = range.start; at < range.end; at = insn_end(&insn)) {
		if (decoder_read(body->decoder, at, &insn))
			return false;
		if (insn_jumps(&insn) && insn.target != body->parts.items[0].start &&
		    body_covers(body, insn.target))
			return true;
	}
	return false;
}

/* Reads the code around the target of a jump, if that is more of the same function. */
static void consider_target(struct body *body, uint64_t target)
{
	struct range part;

	if (body_covers(body, target) || callee_at(body->decoder, target).through_slot ||
	    elf_file_function_at(body->decoder->file, target, &part.start, &part.end))
		return;
	if (target == part.start && function_starts_at(body->decoder, target) &&
	    !jumps_back(body, part))
		return;
	vec_for_each(known, &body->parts)
		if (known->start > target && known->start < part.end)
			part.end = known->start;
	if (body->parts.count == BODY_MAX_PARTS || body_covers(body, part.start))
		body->irregular = true;
	else
		add_part(body, part);
}

static void add_reachable_parts(struct body *body)
{
	size_t tables = 0;

	for (size_t i = 0; i < body->parts.count; i++) {
		struct range part = body->parts.items[i];
		uint32_t end = lower_bound(body, part.end);
		address_vec targets = { 0 };

		for (uint32_t at = lower_bound(body, part.start); at < end; at++) {
			const struct insn *insn = &body->nodes.items[at].insn;

			if (!insn_jumps(insn))
				continue;
			if (!insn_is_indirect(insn))
				*vec_push(&targets) = insn->target;
			else if (tables++ < BODY_MAX_TABLE_JUMPS)
				body_read_jump_table(body, at, &targets);
		}
		vec_for_each(target, &targets)
			consider_target(body, *target);
		vec_free(&targets);
	}
}

static struct body *body_from(struct decoder *decoder, struct range first)
{
	struct body *body = xnew(struct body);

	body->decoder = decoder;
	body->entry = BODY_NOWHERE;
	add_part(body, first);
	add_reachable_parts(body);
	return body;
}

int body_read(struct decoder *decoder, uint64_t entry, struct body **body)
{
	struct range range;
	struct insn first;

	if (decoder_read(decoder, entry, &first))
		return -EILSEQ;

	bool bounded = elf_file_function_at(decoder->file, entry, &range.start, &range.end) == 0 &&
		       range.end >= insn_end(&first);

	*body = body_from(decoder, (struct range){ entry, bounded ? range.end : insn_end(&first) });
	(*body)->entry = body_find(*body, entry);
	(*body)->irregular |= !bounded;
	body_link(*body);
	return 0;
}

static bool entered_from_another_part(const struct body *body, struct range part)
{
	vec_for_each(node, &body->nodes)
		if (insn_jumps(&node->insn) && node->insn.target == part.start &&
		    !range_has(part, node->insn.address))
			return true;
	return false;
}

/* A cold part that never jumps back has only its name to say whose it is. */
static struct body *read_owner(struct decoder *decoder, uint64_t address)
{
	struct body *body = NULL;
	symbol_vec owners = { 0 };
	struct symbol part;

	if (elf_file_symbol_at(decoder->file, address, &part) || !strstr(part.name, ".cold"))
		return NULL;

	CLEANUP(free) char *name = xstrndup(part.name, strstr(part.name, ".cold") - part.name);

	elf_file_find_symbols(decoder->file, (const char *[]){ name }, 1, &owners);
	for (size_t i = 0; !body && i < owners.count && i < BODY_MAX_PARTS; i++)
		if (body_read(decoder, owners.items[i].address, &body) == 0 &&
		    !body_covers(body, address))
			body_free(TAKE(body));
	vec_free(&owners);
	return body;
}

int body_read_around(struct decoder *decoder, uint64_t address, struct body **body)
{
	struct unwind_rule rule;
	struct range range;
	int rc = elf_file_function_at(decoder->file, address, &range.start, &range.end);

	if (rc)
		return rc;
	/* A signal trampoline's entry starts a byte early, inside some other instruction. */
	if (unwind_rule_read(decoder->file, address, &rule) == 0 && rule.signal_frame)
		return -EILSEQ;
	*body = read_owner(decoder, address);
	if (*body)
		return 0;
	*body = body_from(decoder, range);
	vec_for_each(part, &(*body)->parts) {
		if (frame_state_at(decoder, part->start) != FRAME_BUILT &&
		    !entered_from_another_part(*body, *part)) {
			(*body)->entry = body_find(*body, part->start);
			break;
		}
	}
	body_link(*body);
	return 0;
}

enum mark {
	UNMARKED,
	LEADS_TO_END,
	ON_THE_WAY,
};

/* Raises by one the mark of all that `start` reaches short of `wall`. True if that has a call. */
static bool flood(const struct body *body, uint32_t start, uint32_t wall, bool forward,
		  uint8_t *marks)
{
	enum mark from = forward ? LEADS_TO_END : UNMARKED;
	VEC(uint32_t) pending = { 0 };
	bool met_call = false;

	for (*vec_push(&pending) = start; pending.count;) {
		const struct node *node = &body->nodes.items[pending.items[--pending.count]];

		for (size_t i = 0; i < (forward ? node->out_count : node->in_count); i++) {
			uint32_t next = forward ? body->edges_out.items[node->first_out + i].to
						: body->edges_in.items[node->first_in + i].from;

			if (next == wall || marks[next] != from)
				continue;
			marks[next] = forward ? ON_THE_WAY : LEADS_TO_END;
			met_call |= body->nodes.items[next].insn.flow == FLOW_CALL;
			*vec_push(&pending) = next;
		}
	}
	vec_free(&pending);
	return met_call;
}

bool body_has_call_between(const struct body *body, uint32_t first, uint32_t last)
{
	CLEANUP(free) uint8_t *marks = xcalloc(body->nodes.count, 1);

	return first != last && flood(body, last, first, false, marks) &&
	       flood(body, first, first, true, marks);
}

void body_free(struct body *body)
{
	vec_free(&body->nodes);
	vec_free(&body->parts);
	vec_free(&body->holes);
	vec_free(&body->edges_in);
	vec_free(&body->edges_out);
	free(body);
}
