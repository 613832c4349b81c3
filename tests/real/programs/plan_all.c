/*
 * Plans probes, with every register argument and the result, for all that a file exports.
 * Prints "function NAME ADDRESS STATUS", then "ROLE ADDRESS EMULATED DELTA CFI" for each site.
 */
#include <fcntl.h>
#include <inttypes.h>
#include <stdio.h>

#include "lib/base/vec.h"
#include "lib/resolve/plan.h"
#include "lib/resolve/unwind.h"

/* The compiler's own word on how deep the stack is, or -1. */
static int delta_by_cfi(struct elf_file *file, uint64_t address)
{
	struct unwind_rule rule;

	if (unwind_rule_read(file, address, &rule) || rule.cfa_indirect ||
	    rule.cfa_reg != cpu_describe(elf_file_cpu(file))->sp)
		return -1;
	return rule.cfa_offset;
}

static void print_plan(struct elf_file *file, const struct pack *pack, const struct plan *plan)
{
	static const char *const roles[] = { "entry", "exit", "escape" };
	uint64_t address = 0;

	vec_for_each(placement, &plan->placements) {
		elf_file_address_of(file, placement->offset, &address);
		printf("function %s %" PRIx64 " %u\n",
		       pack->functions.items[placement->function].name, address, placement->status);
		for (size_t i = 0; i < placement->site_count; i++) {
			const struct site *site = &plan->sites.items[placement->first_site + i];

			elf_file_address_of(file, site->offset, &address);
			printf("%s %" PRIx64 " %d %d %d\n", roles[site->role], address,
			       site->emulated, site->return_sp_delta, delta_by_cfi(file, address));
		}
	}
}

int main(int argc, char **argv)
{
	struct elf_file *file = NULL;
	symbol_vec symbols = { 0 };
	struct pack pack = { 0 };
	struct plan plan = { 0 };

	if (argc != 2 || elf_file_open(open(argv[1], O_RDONLY | O_CLOEXEC), argv[1], NULL, &file))
		return 2;
	string_vec_add(&pack.files, "*");
	elf_file_list_functions(file, &symbols);
	vec_for_each(symbol, &symbols)
		if (symbol->is_exported)
			*vec_push(&pack.functions) = (struct pack_function){
				.name = xstrdup(symbol->name),
				.args = 0x3f,
				.needs_return = true,
			};
	plan_pack(file, "any", &pack, &plan);
	print_plan(file, &pack, &plan);
	return 0;
}
