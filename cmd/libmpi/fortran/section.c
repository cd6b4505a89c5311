#include "section.h"

#include <stdlib.h>
#include <string.h>

// A layout is runs of bytes, repeated along each dimension. Dimensions that continue each other are merged.
struct layout {
	char *base;
	MPI_Count size, run;
	int rank;
	MPI_Count extents[CFI_MAX_RANK], strides[CFI_MAX_RANK];
};

static struct layout layout_of(const CFI_cdesc_t *section) {
	struct layout l = {.base = section->base_addr, .size = section->elem_len, .run = section->elem_len};
	for (int d = 0; d < section->rank; d++) {
		MPI_Count extent = section->dim[d].extent < 0 ? 0 : section->dim[d].extent, stride = section->dim[d].sm;
		l.size *= extent;
		if (extent == 1) {
			continue;
		}
		if (l.rank == 0 && stride == l.run) {
			l.run *= extent;
		} else if (l.rank > 0 && stride == l.extents[l.rank - 1] * l.strides[l.rank - 1]) {
			l.extents[l.rank - 1] *= extent;
		} else {
			l.extents[l.rank] = extent;
			l.strides[l.rank++] = stride;
		}
	}
	return l;
}

// A span is the bytes from low to high. It is empty for arguments that the C library will refuse.
struct span {
	MPI_Count low, high, extent;
	int dense;
};

static struct span span_of(MPI_Count count, fint type) {
	struct span s = {0};
	PMPIX_Fortran_span(count, FROM_FORTRAN(Datatype, type), &s.low, &s.high, &s.extent, &s.dense);
	return s;
}

static bool check_fit(struct call *call, struct span s, const struct layout *l) {
	if (s.low < 0 || s.high > l->size) {
		muster_refuse(call, MPI_ERR_BUFFER, "the array section has %lld bytes, but the count and the datatype reach from byte %lld to %lld",
			(long long)l->size, (long long)s.low, (long long)s.high);
	}
	return call->code == MPI_SUCCESS;
}

// partition_stride returns the distance in memory between partitions of some bytes, which must all have one shape.
static MPI_Count partition_stride(struct call *call, const struct layout *l, MPI_Count bytes) {
	MPI_Count step = l->size / l->extents[l->rank - 1];
	if (bytes % step != 0) {
		muster_refuse(call, MPI_ERR_BUFFER, "each partition of an array section must be whole steps of its last dimension, which have %lld bytes",
			(long long)step);
	}
	return bytes / step * l->strides[l->rank - 1];
}

MPI_Count muster_describe(struct call *call, struct sections *sections, const CFI_cdesc_t *section, MPI_Count partitions,
	MPI_Count count, fint *type) {
	struct span s = span_of(partitions * count, *type);
	if (s.low == s.high || count < 0) {
		return count;
	}
	struct layout l = layout_of(section);
	if (!check_fit(call, s, &l) || s.high <= l.run) {
		return count;
	}
	MPI_Count extent = partitions > 1 ? partition_stride(call, &l, count * s.extent) : l.size;
	MPI_Datatype made;
	if (call->code == MPI_SUCCESS) {
		call->code = PMPIX_Fortran_section_type(count, FROM_FORTRAN(Datatype, *type), l.run, l.rank, l.extents, l.strides, extent, &made);
	}
	if (call->code == MPI_SUCCESS) {
		sections->types[sections->type_count++] = made;
		*type = TO_FORTRAN(Datatype, made);
	}
	return 1;
}

// A stage is a contiguous copy of the first bytes of a section.
struct stage {
	struct stage *next;
	struct layout layout;
	MPI_Count size;
	bool written, active;
	// The program may change the gaps between blocks meanwhile. If there may be any, a second copy follows the first,
	// and only the bytes that differ from it are stored.
	bool has_gaps;
	max_align_t copy[];
};

enum direction { LOAD, STORE, STORE_CHANGES };

INLINE void move_run(char *run, char *copy, MPI_Count length, const struct stage *s, enum direction direction) {
	if (direction != STORE_CHANGES) {
		memcpy(direction == LOAD ? copy : run, direction == LOAD ? run : copy, length);
		return;
	}
	for (MPI_Count i = 0; i < length; i++) {
		if (copy[i] != copy[s->size + i]) {
			run[i] = copy[i];
		}
	}
}

static void move(struct stage *s, enum direction direction) {
	const struct layout *l = &s->layout;
	MPI_Count index[CFI_MAX_RANK] = {0};
	char *run = l->base, *copy = (char *)s->copy;
	for (MPI_Count left = s->size; left > 0; left -= l->run, copy += l->run) {
		MPI_Count length = left < l->run ? left : l->run;
		if (length == 8) { // A constant length needs no call.
			move_run(run, copy, 8, s, direction);
		} else {
			move_run(run, copy, length, s, direction);
		}
		for (int d = 0; d < l->rank; d++) {
			run += l->strides[d];
			if (++index[d] < l->extents[d]) {
				break;
			}
			run -= l->extents[d] * l->strides[d];
			index[d] = 0;
		}
	}
}

static void load_stages(struct stage *first) {
	for (struct stage *s = first; s != NULL; s = s->next) {
		if (s->active) { // The start will be refused.
			continue;
		}
		move(s, LOAD);
		if (s->has_gaps) {
			memcpy((char *)s->copy + s->size, s->copy, s->size);
		}
		s->active = true;
	}
}

static void store_stages(struct stage *first) {
	for (struct stage *s = first; s != NULL; s = s->next) {
		if (s->active && s->written) {
			move(s, s->has_gaps ? STORE_CHANGES : STORE);
		}
		s->active = false;
	}
}

// An operation whose request is freed while it runs keeps its memory.
static void free_stages(struct stage *s) {
	while (s != NULL && !s->active) {
		struct stage *next = s->next;
		free(s);
		s = next;
	}
}

static struct span span_of_blocks(const struct blocks *b) {
	if (b->counts.base == NULL) {
		return span_of(b->n * b->count, b->type);
	}
	struct span all = {0};
	for (int i = 0; i < b->n; i++) {
		struct span s = span_of(element(b->counts, i), b->types != NULL ? b->types[i] : b->type);
		MPI_Count start = element(b->displs, i) * (b->types != NULL ? 1 : s.extent);
		if (s.low != s.high) {
			all.low = start + s.low < all.low ? start + s.low : all.low;
			all.high = start + s.high > all.high ? start + s.high : all.high;
		}
	}
	return all;
}

void *muster_stage(struct call *call, struct sections *sections, const CFI_cdesc_t *section, bool written, const struct blocks *blocks) {
	struct span used = span_of_blocks(blocks);
	if (used.low == used.high) {
		return section->base_addr;
	}
	struct layout l = layout_of(section);
	if (!check_fit(call, used, &l) || used.high <= l.run) {
		return section->base_addr;
	}
	bool has_gaps = written && (!used.dense || used.low != 0);
	struct stage *s = muster_allocate(call, sizeof *s + used.high * (1 + has_gaps));
	if (s == NULL) {
		return NULL;
	}
	*s = (struct stage){.layout = l, .size = used.high, .written = written, .has_gaps = has_gaps};
	load_stages(s);
	s->next = sections->stages;
	sections->stages = s;
	return s->copy;
}

void muster_end_sections(struct sections *sections, bool started, const fint *request, bool persistent) {
	for (int i = 0; i < sections->type_count; i++) {
		PMPI_Type_free(&sections->types[i]);
	}
	for (struct stage *s = sections->stages; s != NULL; s = s->next) {
		s->active = started && !persistent;
	}
	if (sections->stages != NULL && started && request != NULL) {
		PMPIX_Fortran_watch_request(FROM_FORTRAN(Request, *request), load_stages, store_stages, free_stages, sections->stages);
		return;
	}
	store_stages(sections->stages);
	free_stages(sections->stages);
}
