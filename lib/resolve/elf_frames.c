/*
 * Finding call frame information. libdw runs an entry's program, but reports only the range of one
 * row; the range of the whole entry, which is a function even in a stripped file, is read here.
 */
#include <dwarf.h>

#include "lib/resolve/elf_private.h"

/* As in .eh_frame_hdr: both count from the table's base. */
struct table_entry {
	int32_t function;
	int32_t frame_entry;
};

struct call_frames {
	Dwarf_CFI *eh_frame;
	bool tried_eh_frame;

	const struct table_entry *table; /* sorted */
	size_t table_count;
	uint64_t table_base;
	VEC(struct table_entry) built_table;
	bool tried_table;
};

static struct call_frames *call_frames_of(struct elf_file *file)
{
	if (!file->call_frames)
		file->call_frames = xnew(struct call_frames);
	return file->call_frames;
}

void call_frames_free(struct call_frames *frames)
{
	if (!frames)
		return;
	dwarf_cfi_end(frames->eh_frame);
	vec_free(&frames->built_table);
	free(frames);
}

static bool has_debug_frame(const struct elf_image *image)
{
	return image &&
	       (elf_image_has(image, ".debug_frame") || elf_image_has(image, ".zdebug_frame"));
}

Dwarf_Frame *elf_frame_at(struct elf_file *file, uint64_t address)
{
	struct call_frames *frames = call_frames_of(file);
	Dwarf_Frame *frame;

	if (!frames->tried_eh_frame) {
		frames->tried_eh_frame = true;
		frames->eh_frame = dwarf_getcfi_elf(file->image->elf);
	}
	if (dwarf_cfi_addrframe(frames->eh_frame, address, &frame) == 0)
		return frame;

	/* Opening the DWARF inflates all of it, so look before leaping. */
	if (!has_debug_frame(file->image) && !has_debug_frame(elf_debug_image(file)))
		return NULL;
	return dwarf_cfi_addrframe(dwarf_getcfi(elf_dwarf(file)), address, &frame) ? NULL : frame;
}

/* Every linker writes the same encodings. */
static bool use_linker_table(const struct elf_file *file, struct call_frames *frames)
{
	struct bytes bytes = elf_loaded_bytes(file, file->eh_frame_hdr);
	struct {
		uint8_t version, pointer_encoding, count_encoding, table_encoding;
		int32_t pointer;
		uint32_t count;
	} header;

	if (!file->eh_frame_hdr || !bytes_read(bytes, 0, &header, sizeof(header)) ||
	    header.version != 1 || (header.pointer_encoding & 0x7) != DW_EH_PE_udata4 ||
	    header.count_encoding != DW_EH_PE_udata4 ||
	    header.table_encoding != (DW_EH_PE_datarel | DW_EH_PE_sdata4))
		return false;
	bytes = bytes_slice(bytes, sizeof(header), header.count * sizeof(struct table_entry));
	frames->table = BYTES_AS(struct table_entry, bytes, &frames->table_count);
	frames->table_base = file->eh_frame_hdr;
	return true;
}

static int by_function(const void *left, const void *right)
{
	const struct table_entry *a = left;
	const struct table_entry *b = right;

	return (a->function > b->function) - (a->function < b->function);
}

/* A static executable has no table. Its entries hold 32-bit offsets, as compilers write them. */
static void build_table(const struct elf_file *file, struct call_frames *frames)
{
	GElf_Shdr header;
	Elf_Data *data = elf_rawdata(elf_image_section(file->image, ".eh_frame", &header), NULL);
	Dwarf_CFI_Entry entry;
	Dwarf_Off next;

	if (!data || !data->d_buf)
		return;
	for (Dwarf_Off at = 0;
	     dwarf_next_cfi(file->image->contents.at, data, true, at, &next, &entry) == 0;
	     at = next) {
		uint32_t distance;

		if (dwarf_cfi_cie_p(&entry) ||
		    entry.fde.end - entry.fde.start < (ptrdiff_t)sizeof(distance))
			continue;
		memcpy(&distance, entry.fde.start, sizeof(distance));
		distance += entry.fde.start - (const uint8_t *)data->d_buf;
		*vec_push(&frames->built_table) =
			(struct table_entry){ (int32_t)distance, (int32_t)at };
	}
	vec_sort(&frames->built_table, by_function);
	frames->table = frames->built_table.items;
	frames->table_count = frames->built_table.count;
	frames->table_base = header.sh_addr;
}

/*
 * An entry opens with its length, its CIE, and the function's address and size. The address is
 * known already, so it shows how wide the fields are with no need to parse the CIE.
 */
static uint64_t function_size(const struct elf_file *file, uint64_t frame_entry, uint64_t function)
{
	uint64_t field = frame_entry + 2 * sizeof(uint32_t);
	struct bytes bytes = elf_loaded_bytes(file, field);
	uint64_t wide[2];
	int32_t narrow[2];

	if (bytes_read(bytes, 0, wide, sizeof(wide)) &&
	    (wide[0] == function || field + wide[0] == function))
		return wide[1];
	if (bytes_read(bytes, 0, narrow, sizeof(narrow)) &&
	    ((uint32_t)narrow[0] == function || field + narrow[0] == function))
		return (uint32_t)narrow[1];
	return 0;
}

bool elf_frame_range(struct elf_file *file, uint64_t address, uint64_t *start, uint64_t *end)
{
	struct call_frames *frames = call_frames_of(file);
	size_t low = 0;

	if (!frames->tried_table && !use_linker_table(file, frames))
		build_table(file, frames);
	frames->tried_table = true;

	for (size_t high = frames->table_count; low < high;) {
		size_t middle = low + (high - low) / 2;

		if (frames->table_base + frames->table[middle].function <= address)
			low = middle + 1;
		else
			high = middle;
	}
	if (!low)
		return false;

	const struct table_entry *entry = &frames->table[low - 1];
	uint64_t function = frames->table_base + entry->function;
	uint64_t size = function_size(file, frames->table_base + entry->frame_entry, function);

	if (address - function >= size || function >= file->end || size > file->end - function)
		return false;
	*start = function;
	*end = function + size;
	return true;
}
