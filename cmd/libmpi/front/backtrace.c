// The backtrace of a crash. Nothing here allocates, since the crash may have come inside malloc.

#define _GNU_SOURCE
#include <dlfcn.h>
#include <execinfo.h>
#include <fcntl.h>
#include <link.h>
#include <stdarg.h>
#include <stdio.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <ucontext.h>
#include <unistd.h>

#include "front.h"

enum { MOST_FRAMES = 48 };

void muster_print_line(const char *format, ...) {
	char line[1024];
	va_list arguments;
	va_start(arguments, format);
	size_t length = (size_t)vsnprintf(line, sizeof line, format, arguments);
	va_end(arguments);
	length = length < sizeof line ? length : sizeof line - 1;
	line[length] = '\n';
	if (write(STDERR_FILENO, line, length + 1) < 0) {
		return; // There is nowhere else to say it.
	}
}

// function_at looks in a file's full symbol table, which names more than the loader knows.
static const char *function_at(const char *file, size_t size, uintptr_t address) {
	const ElfW(Ehdr) *header = (const void *)file;
	if (size < sizeof *header || header->e_shoff + header->e_shnum * sizeof(ElfW(Shdr)) > size) {
		return NULL;
	}
	const ElfW(Shdr) *sections = (const void *)(file + header->e_shoff);
	for (const ElfW(Shdr) *table = sections; table < sections + header->e_shnum; table++) {
		const ElfW(Sym) *symbols = (const void *)(file + table->sh_offset);
		for (size_t i = 0; table->sh_type == SHT_SYMTAB && i < table->sh_size / sizeof *symbols; i++) {
			if (ELF64_ST_TYPE(symbols[i].st_info) == STT_FUNC && address - symbols[i].st_value < symbols[i].st_size) {
				return file + sections[table->sh_link].sh_offset + symbols[i].st_name;
			}
		}
	}
	return NULL;
}

// The address is given as addr2line wants it.
static void print_frame(int depth, char *pc) {
	char label[24];
	Dl_info info;
	struct link_map *object;
	if (dladdr1(pc, &info, (void **)&object, RTLD_DL_LINKMAP) == 0) {
		muster_print_line("%s  #%d %p", muster_rank_label(label), depth, (void *)pc);
		return;
	}
	uintptr_t address = (uintptr_t)pc - object->l_addr;
	struct stat status = {0};
	int descriptor = open(object->l_name[0] != '\0' ? object->l_name : "/proc/thread-self/exe", O_RDONLY | O_CLOEXEC);
	fstat(descriptor, &status);
	char *file = mmap(NULL, (size_t)status.st_size, PROT_READ, MAP_PRIVATE, descriptor, 0);
	const char *name = file != MAP_FAILED ? function_at(file, (size_t)status.st_size, address) : NULL;
	name = name != NULL ? name : info.dli_sname != NULL ? info.dli_sname : "??";
	muster_print_line("%s  #%d %s (%s+%#zx)", muster_rank_label(label), depth, name, info.dli_fname, (size_t)address);
	if (file != MAP_FAILED) {
		munmap(file, (size_t)status.st_size);
	}
	close(descriptor);
}

// swap exchanges the registers that unwinding starts from.
static void swap(ucontext_t *context, struct muster_anchor *anchor) {
#if defined(__x86_64__)
	void *places[] = {&context->uc_mcontext.gregs[REG_RIP], &context->uc_mcontext.gregs[REG_RSP], &context->uc_mcontext.gregs[REG_RBP]};
#elif defined(__aarch64__)
	void *places[] = {&context->uc_mcontext.pc, &context->uc_mcontext.sp, &context->uc_mcontext.regs[29]};
#else
	void *places[] = {&anchor->pc, &anchor->sp, &anchor->fp};
	(void)context;
#endif
	void **values[] = {&anchor->pc, &anchor->sp, &anchor->fp};
	for (int i = 0; i < 3; i++) {
		void *old;
		memcpy(&old, places[i], sizeof old);
		memmove(places[i], values[i], sizeof old);
		*values[i] = old;
	}
}

// print_from prints the frames from the interrupted one on, and returns the depth of the next.
static int print_from(ucontext_t *context, int depth) {
	struct muster_anchor interrupted = {0};
	swap(context, &interrupted);
	void *pc = interrupted.pc, *frames[MOST_FRAMES];
	swap(context, &interrupted);
	int count = backtrace(frames, MOST_FRAMES), first = 0;
	while (pc != NULL && first < count && frames[first] != pc) {
		first++;
	}
	for (int i = first; i < count; i++, depth++) {
		print_frame(depth, (char *)frames[i] - (depth > 0)); // A return address is just past its call.
	}
	return depth;
}

// The unwinder stops at Go's first frame. It is then made to start again where the thread entered the engine.
void muster_print_backtrace(void *context) {
	int depth = print_from(context, 0);
	if (muster_thread.anchor != NULL) {
		struct muster_anchor anchor = *muster_thread.anchor;
		swap(context, &anchor);
		print_from(context, depth);
		swap(context, &anchor);
	}
}

// The first backtrace loads the unwinder.
void muster_prepare_backtrace(void) {
	void *frame;
	backtrace(&frame, 1);
}
