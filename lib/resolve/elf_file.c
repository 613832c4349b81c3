/* Segments and the dynamic section: all that the loader sees, so no section header is needed. */
#include <errno.h>
#include <fcntl.h>

#include "lib/base/file.h"
#include "lib/resolve/elf_private.h"

#define SMALLEST_PAGE UINT64_C(4096)
#define LARGEST_PAGE UINT64_C(65536)

static int open_plainly(void *context __attribute__((unused)), const char *path)
{
	CLEANUP(close) int fd = open(path, O_PATH | O_CLOEXEC);

	return fd < 0 ? -errno : file_reopen(fd);
}

const struct file_opener plain_file_opener = { .open = open_plainly };

static int read_header(struct elf_file *file)
{
	GElf_Ehdr header;

	if (!gelf_getehdr(file->image->elf, &header) ||
	    (header.e_type != ET_EXEC && header.e_type != ET_DYN) ||
	    (header.e_machine != EM_X86_64 && header.e_machine != EM_AARCH64))
		return -ENOEXEC;
	file->cpu = header.e_machine == EM_X86_64 ? CPU_X86_64 : CPU_ARM64;
	file->position_independent = header.e_type == ET_DYN;
	return 0;
}

static void add_segment(struct elf_file *file, GElf_Phdr segment)
{
	uint64_t end = segment.p_vaddr + segment.p_memsz;

	if (end <= segment.p_vaddr || segment.p_filesz > segment.p_memsz)
		return;
	if (!file->segments.count || segment.p_vaddr < file->start)
		file->start = segment.p_vaddr;
	if (end > file->end)
		file->end = end;
	*vec_push(&file->segments) = segment;
}

/* A debug file may keep the program headers of the file whose contents it has dropped. */
static bool has_contents(const struct elf_image *image)
{
	GElf_Shdr text;

	return !elf_image_section(image, ".text", &text) || text.sh_type != SHT_NOBITS;
}

static int read_segments(struct elf_file *file)
{
	bool contents = has_contents(file->image);
	GElf_Phdr segment;

	for (int i = 0; i < PN_XNUM && gelf_getphdr(file->image->elf, i, &segment); i++) {
		if (!contents)
			segment.p_filesz = 0;
		if (segment.p_type == PT_LOAD)
			add_segment(file, segment);
		else if (segment.p_type == PT_GNU_EH_FRAME)
			file->eh_frame_hdr = segment.p_vaddr;
		else if (segment.p_type == PT_DYNAMIC)
			file->dynamic = bytes_slice(file->image->contents, segment.p_offset,
						    segment.p_filesz);
	}
	file->dynamic_strings = bytes_as_strings(bytes_slice(elf_dynamic_bytes(file, DT_STRTAB), 0,
							     elf_dynamic_value(file, DT_STRSZ)));
	return file->segments.count ? 0 : -ENOEXEC;
}

int elf_file_open(int fd, const char *path, const struct file_opener *opener,
		  struct elf_file **file)
{
	int own_fd = fcntl(fd, F_DUPFD_CLOEXEC, 0);

	if (own_fd < 0)
		return -errno;

	CLEANUP(elf_file_close) struct elf_file *opened = xnew(struct elf_file);
	int err = elf_image_from_fd(own_fd, path, &opened->image);

	if (opener)
		opened->opener = *opener;
	if (!err)
		err = read_header(opened);
	if (!err)
		err = read_segments(opened);
	if (!err)
		*file = TAKE(opened);
	return err;
}

void elf_file_close(struct elf_file *file)
{
	if (!file)
		return;
	body_cache_free(file->body_cache);
	dwarf_index_free(file->dwarf_index);
	call_frames_free(file->call_frames);
	relocations_free(file->relocations);
	symbol_tables_free(file->symbols);
	debug_files_free(file->debug_files);
	elf_image_close(file->image);
	vec_free(&file->segments);
	free(file);
}

enum cpu_kind elf_file_cpu(const struct elf_file *file)
{
	return file->cpu;
}

const char *elf_file_build_id(const struct elf_file *file)
{
	return file->image->build_id;
}

void elf_file_span(const struct elf_file *file, uint64_t *start, uint64_t *end)
{
	*start = file->start;
	*end = file->end;
}

/* The segment that holds `offset`, once each has grown downwards to a whole `page`. */
static const GElf_Phdr *segment_with_offset(const struct elf_file *file, uint64_t offset,
					    uint64_t page, uint32_t flags)
{
	vec_for_each(segment, &file->segments)
		if ((segment->p_flags & flags) == flags && segment->p_filesz &&
		    offset >= (segment->p_offset & ~(page - 1)) &&
		    offset < segment->p_offset + segment->p_filesz)
			return segment;
	return NULL;
}

int elf_file_address_of(const struct elf_file *file, uint64_t offset, uint64_t *address)
{
	const GElf_Phdr *segment = segment_with_offset(file, offset, 1, PF_X);

	if (!segment)
		segment = segment_with_offset(file, offset, 1, 0);
	if (!segment)
		return -ENOENT;
	*address = segment->p_vaddr + (offset - segment->p_offset);
	return 0;
}

int elf_file_bias(const struct elf_file *file, uint64_t start, uint64_t offset, uint64_t *bias)
{
	const GElf_Phdr *segment = segment_with_offset(file, offset, SMALLEST_PAGE, PF_X);

	if (!segment && file->cpu == CPU_ARM64 && offset % LARGEST_PAGE == 0)
		segment = segment_with_offset(file, offset, LARGEST_PAGE, PF_X);
	if (!segment)
		segment = segment_with_offset(file, offset, SMALLEST_PAGE, 0);
	if (!segment)
		return -ENOENT;
	*bias = start - (segment->p_vaddr + (offset - segment->p_offset));
	return 0;
}

static const GElf_Phdr *segment_with_address(const struct elf_file *file, uint64_t address)
{
	vec_for_each(segment, &file->segments)
		if (address - segment->p_vaddr < segment->p_filesz)
			return segment;
	return NULL;
}

int elf_file_offset_of(const struct elf_file *file, uint64_t address, uint64_t *offset)
{
	const GElf_Phdr *segment = segment_with_address(file, address);

	if (!segment)
		return -ENOENT;
	*offset = segment->p_offset + (address - segment->p_vaddr);
	return 0;
}

struct bytes elf_loaded_bytes(const struct elf_file *file, uint64_t address)
{
	const GElf_Phdr *segment = segment_with_address(file, address);

	if (!segment)
		return (struct bytes){ 0 };

	struct bytes all = bytes_slice(file->image->contents, segment->p_offset, segment->p_filesz);

	return bytes_slice(all, address - segment->p_vaddr, UINT64_MAX);
}

const uint8_t *elf_file_bytes(struct elf_file *file, uint64_t address, size_t *size)
{
	struct bytes bytes = elf_loaded_bytes(file, address);

	*size = bytes.size;
	return bytes.at;
}

uint64_t elf_dynamic_value(const struct elf_file *file, int64_t tag)
{
	size_t count;
	const Elf64_Dyn *entries = BYTES_AS(Elf64_Dyn, file->dynamic, &count);

	for (size_t i = 0; i < count && entries[i].d_tag != DT_NULL; i++)
		if (entries[i].d_tag == tag)
			return entries[i].d_un.d_val;
	return 0;
}

struct bytes elf_dynamic_bytes(const struct elf_file *file, int64_t tag)
{
	uint64_t address = elf_dynamic_value(file, tag);

	return address ? elf_loaded_bytes(file, address) : (struct bytes){ 0 };
}
