/*
 * Debug information that lives apart from the file. Paths come from the file, so they are opened
 * only through its opener, and what is found is used only if its build id or checksum is right.
 */
#include <elfutils/libdwelf.h>
#include <lzma.h>
#include <zlib.h>

#include "lib/base/text.h"
#include "lib/resolve/elf_private.h"

#define DEBUG_ROOT "/usr/lib/debug"
#define MINI_DEBUG_MAX_BYTES (UINT64_C(256) << 20)

struct debug_files {
	struct elf_image *separate;
	struct elf_image *mini;
	struct elf_image *shared; /* what dwz moved out of several debug files */
	Dwarf *dwarf;
	Dwarf *shared_dwarf;
	bool tried_separate, tried_mini, tried_dwarf;
};

/* How to recognise the right file: by build id if there is one, else by checksum. */
struct wanted {
	const char *build_id;
	uint32_t crc;
};

static struct debug_files *debug_files_of(struct elf_file *file)
{
	if (!file->debug_files)
		file->debug_files = xnew(struct debug_files);
	return file->debug_files;
}

void debug_files_free(struct debug_files *files)
{
	if (!files)
		return;
	dwarf_end(files->dwarf);
	dwarf_end(files->shared_dwarf);
	elf_image_close(files->shared);
	elf_image_close(files->mini);
	elf_image_close(files->separate);
	free(files);
}

static bool is_wanted(const struct elf_image *image, struct wanted wanted)
{
	/* The stripped file itself has the right build id too. */
	if (!elf_image_has_dwarf(image) && !elf_image_has(image, ".symtab") &&
	    !elf_image_has(image, ".debug_str"))
		return false;
	if (wanted.build_id)
		return image->build_id && strcmp(image->build_id, wanted.build_id) == 0;
	return crc32_z(0, image->contents.at, image->contents.size) == wanted.crc;
}

static PRINTF_LIKE(3, 4) struct elf_image *try_path(const struct elf_file *file,
						    struct wanted wanted, const char *format, ...)
{
	CLEANUP(elf_image_close) struct elf_image *image = NULL;
	va_list args;

	va_start(args, format);
	CLEANUP(free) char *path = xvasprintf(format, args);
	va_end(args);

	int fd = file->opener.open ? file->opener.open(file->opener.context, path) : -1;

	if (fd < 0 || elf_image_from_fd(fd, path, &image) < 0 || !is_wanted(image, wanted))
		return NULL;
	return TAKE(image);
}

static struct elf_image *try_build_id(const struct elf_file *file, const char *id)
{
	if (!id)
		return NULL;
	return try_path(file, (struct wanted){ .build_id = id },
			DEBUG_ROOT "/.build-id/%.2s/%s.debug", id, id + 2);
}

/* With its last slash. */
static char *folder_of(const char *path)
{
	return xstrndup(path, text_base_name(path) - path);
}

static struct elf_image *try_debug_link(const struct elf_file *file)
{
	struct wanted wanted = { .build_id = file->image->build_id };
	const char *name = dwelf_elf_gnu_debuglink(file->image->elf, &wanted.crc);

	if (!name || !file->image->path || strchr(name, '/'))
		return NULL;

	CLEANUP(free) char *folder = folder_of(file->image->path);
	struct elf_image *image = try_path(file, wanted, "%s%s", folder, name);

	if (!image)
		image = try_path(file, wanted, "%s.debug/%s", folder, name);
	if (!image && folder[0] == '/')
		image = try_path(file, wanted, DEBUG_ROOT "%s%s", folder, name);
	return image;
}

struct elf_image *elf_debug_image(struct elf_file *file)
{
	struct debug_files *files = debug_files_of(file);

	if (!files->tried_separate) {
		files->tried_separate = true;
		files->separate = try_build_id(file, file->image->build_id);
		if (!files->separate)
			files->separate = try_debug_link(file);
	}
	return files->separate;
}

static void *unpack_xz(struct bytes packed, size_t *size)
{
	CLEANUP(free) uint8_t *buffer = NULL;
	lzma_stream stream = LZMA_STREAM_INIT;
	lzma_ret status = lzma_stream_decoder(&stream, MINI_DEBUG_MAX_BYTES, 0);

	stream.next_in = packed.at;
	stream.avail_in = packed.size;
	for (size_t room = 1 << 16; status == LZMA_OK && room <= MINI_DEBUG_MAX_BYTES; room *= 2) {
		buffer = xreallocarray(buffer, room, 1);
		stream.next_out = buffer + stream.total_out;
		stream.avail_out = room - stream.total_out;
		status = lzma_code(&stream, LZMA_FINISH);
	}
	*size = stream.total_out;
	lzma_end(&stream);
	return status == LZMA_STREAM_END ? TAKE(buffer) : NULL;
}

struct elf_image *elf_mini_debug_image(struct elf_file *file)
{
	struct debug_files *files = debug_files_of(file);

	if (!files->tried_mini) {
		struct bytes packed = elf_image_named_bytes(file->image, ".gnu_debugdata");
		size_t size = 0;
		void *buffer = packed.at ? unpack_xz(packed, &size) : NULL;

		files->tried_mini = true;
		if (buffer)
			elf_image_from_buffer(buffer, size, &files->mini);
	}
	return files->mini;
}

/* False if the DWARF needs a shared file that cannot be had. */
static bool attach_shared_file(struct elf_file *file, const struct elf_image *image)
{
	struct debug_files *files = file->debug_files;
	const char *name = NULL;
	const void *id_bytes = NULL;
	ssize_t id_size = dwelf_dwarf_gnu_debugaltlink(files->dwarf, &name, &id_bytes);
	CLEANUP(free) char *id = build_id_text(id_bytes, id_size);

	if (!id)
		return id_size == 0;
	files->shared = try_build_id(file, id);
	if (!files->shared && image->path) {
		CLEANUP(free) char *folder = folder_of(name[0] == '/' ? "" : image->path);

		files->shared =
			try_path(file, (struct wanted){ .build_id = id }, "%s%s", folder, name);
	}
	if (files->shared)
		files->shared_dwarf = dwarf_begin_elf(files->shared->elf, DWARF_C_READ, NULL);
	if (files->shared_dwarf)
		dwarf_setalt(files->dwarf, files->shared_dwarf);
	return files->shared_dwarf;
}

Dwarf *elf_dwarf(struct elf_file *file)
{
	struct debug_files *files = debug_files_of(file);

	if (files->tried_dwarf)
		return files->dwarf;
	files->tried_dwarf = true;

	struct elf_image *image = elf_image_has_dwarf(file->image) ? NULL : elf_debug_image(file);

	/* Even with no .debug_info the file itself may hold a .debug_frame. */
	if (!image)
		image = file->image;
	files->dwarf = dwarf_begin_elf(image->elf, DWARF_C_READ, NULL);

	/* Left without its shared file, libdw would go looking for it behind the opener's back. */
	if (files->dwarf && !attach_shared_file(file, image))
		dwarf_end(TAKE(files->dwarf));
	return files->dwarf;
}
