// The calls that need more than a conversion of their arguments. Each has the standard's signature and handles, and the
// generated entry calls it in place of the standard's function.

#include <stdio.h>
#include <string.h>

#include "translate.h"

int adjusted_MPI_Get_version(int *version, int *subversion) {
	int code = muster_standard.MPI_Get_version(version, subversion);
	if (code == MPI_SUCCESS) {
		*version = PEER_MPI_VERSION, *subversion = PEER_MPI_SUBVERSION;
	}
	return code;
}

// This is how a library says that it does not have the standard ABI.
int adjusted_MPI_Abi_get_version(int *major, int *minor) {
	int code = muster_standard.MPI_Abi_get_version(major, minor);
	if (code == MPI_SUCCESS) {
		*major = *minor = -1;
	}
	return code;
}

int adjusted_MPI_Get_library_version(char *version, int *length) {
	int code = muster_standard.MPI_Get_library_version(version, length);
	if (code == MPI_SUCCESS) {
		*length = (int)strlen(strcat(version, ", with the ABI of " PEER_NAME));
	}
	return code;
}

static int check_port(const char *function, int code, const char *port) {
	if (code != MPI_SUCCESS || strlen(port) < PEER_MPI_MAX_PORT_NAME) {
		return code;
	}
	return muster_raise(function, MPI_ERR_PORT,
		"the port's name is too long for the MPI_MAX_PORT_NAME of " PEER_NAME ": give it fewer addresses with MUSTER_TCP_INTERFACES");
}

int adjusted_MPI_Open_port(MPI_Info info, char *port) { return check_port("MPI_Open_port", muster_standard.MPI_Open_port(info, port), port); }

int adjusted_MPI_Lookup_name(const char *service, MPI_Info info, char *port) {
	return check_port("MPI_Lookup_name", muster_standard.MPI_Lookup_name(service, info, port), port);
}

// Some of the standard's hints have names that Open MPI's programs have no room for. They are not listed.

// count_keys counts the keys that fit, up to the n'th of them, which it leaves in key.
static int count_keys(MPI_Info info, int *count, int n, char key[static MPI_MAX_INFO_KEY]) {
	int all = 0, code = muster_standard.MPI_Info_get_nkeys(info, &all);
	*count = 0;
	for (int i = 0; i < all && *count <= n && code == MPI_SUCCESS; i++) {
		code = muster_standard.MPI_Info_get_nthkey(info, i, key);
		*count += strlen(key) < PEER_MPI_MAX_INFO_KEY;
	}
	return code;
}

int adjusted_MPI_Info_get_nkeys(MPI_Info info, int *count) {
	return count != NULL ? count_keys(info, count, INT_MAX, (char[MPI_MAX_INFO_KEY]){0}) : muster_standard.MPI_Info_get_nkeys(info, NULL);
}

int adjusted_MPI_Info_get_nthkey(MPI_Info info, int n, char *key) {
	if (key == NULL || n < 0) {
		return muster_standard.MPI_Info_get_nthkey(info, n, key);
	}
	int count, code = count_keys(info, &count, n, key);
	return code != MPI_SUCCESS || count > n ? code : muster_raise("MPI_Info_get_nthkey", MPI_ERR_ARG, "the info object has too few keys");
}

// peer_attribute returns the address of the peer's value of a predefined attribute, or null if it is the standard's.
static const int *peer_attribute(int keyval, const int *value) {
	static const int any_source = PEER_MPI_ANY_SOURCE, proc_null = PEER_MPI_PROC_NULL, small[] = {0, 1, 2, 3, 4};
	static int last_code;
	switch (keyval) {
	case MPI_IO:
		return &any_source;
	case MPI_HOST:
		return &proc_null;
	case MPI_LASTUSEDCODE:
		__atomic_store_n(&last_code, out_error(*value), __ATOMIC_RELAXED);
		return &last_code;
	case MPI_WIN_CREATE_FLAVOR:
		return &small[out_flavor(*value)];
	case MPI_WIN_MODEL:
		return &small[out_model(*value)];
	}
	return NULL;
}

static int adjust_attribute(int code, int keyval, const int **value, const int *found) {
	const int *theirs = code == MPI_SUCCESS && *found ? peer_attribute(keyval, *value) : NULL;
	if (theirs != NULL) {
		*value = theirs;
	}
	return code;
}

#define GET_ATTRIBUTE(name, Object) \
	int adjusted_##name(Object object, int keyval, void *value, int *found) { \
		return adjust_attribute(muster_standard.name(object, keyval, value, found), keyval, value, found); \
	}

GET_ATTRIBUTE(MPI_Attr_get, MPI_Comm)
GET_ATTRIBUTE(MPI_Comm_get_attr, MPI_Comm)
GET_ATTRIBUTE(MPI_Win_get_attr, MPI_Win)

int adjusted_MPIX_Fortran_get_attr(const char *call, int kind, int object, int keyval, MPI_Aint *value, int *found) {
#ifndef FORTRAN_HAS_INDEXES
	// Each of MPICH's predefined keys is one more in Fortran than in C.
	int in_c = keyval > 0 ? in_keyval(keyval - 1) : 0;
	keyval = in_c >= MPI_TAG_UB && in_c <= MPI_WIN_MODEL ? in_c : keyval;
#endif
	int code = muster_standard.MPIX_Fortran_get_attr(call, kind, object, keyval, value, found);
	const int *theirs = code == MPI_SUCCESS && *found ? peer_attribute(keyval, &(int){(int)*value}) : NULL;
	if (theirs != NULL) {
		*value = *theirs;
	}
	return code;
}

// hardware_of returns the name of what one of Open MPI's own kinds of split asks for, or null.
static const char *hardware_of(int kind) {
	switch (kind) {
#ifdef PEER_OMPI_COMM_TYPE_NUMA
	case PEER_OMPI_COMM_TYPE_HWTHREAD: return "hwthread";
	case PEER_OMPI_COMM_TYPE_CORE:
	case PEER_OMPI_COMM_TYPE_L1CACHE: return "core";
	case PEER_OMPI_COMM_TYPE_L2CACHE: return "l2cache";
	case PEER_OMPI_COMM_TYPE_L3CACHE: return "l3cache";
	case PEER_OMPI_COMM_TYPE_SOCKET: return "package";
	case PEER_OMPI_COMM_TYPE_NUMA: return "numa";
#endif
	default: return NULL;
	}
}

// Those kinds never give MPI_COMM_NULL: a rank that is not bound to one piece of the hardware is alone.
int adjusted_MPI_Comm_split_type(MPI_Comm comm, int kind, int key, MPI_Info info, MPI_Comm *made) {
	const char *hardware = hardware_of(kind);
	if (hardware == NULL) {
		return muster_standard.MPI_Comm_split_type(comm, kind, key, info, made);
	}
	MPI_Info hints;
	int code = info != MPI_INFO_NULL ? muster_standard.MPI_Info_dup(info, &hints) : muster_standard.MPI_Info_create(&hints);
	if (code != MPI_SUCCESS) {
		return code;
	}
	muster_standard.MPI_Info_set(hints, "mpi_hw_resource_type", hardware);
	code = muster_standard.MPI_Comm_split_type(comm, MPI_COMM_TYPE_HW_GUIDED, key, hints, made);
	muster_standard.MPI_Info_free(&hints);
	if (code == MPI_SUCCESS && *made == MPI_COMM_NULL) {
		MPI_Group self;
		muster_standard.MPI_Comm_group(MPI_COMM_SELF, &self);
		code = muster_standard.MPI_Comm_create_group(comm, self, 0, made);
		muster_standard.MPI_Group_free(&self);
	}
	return code;
}

// with_markers serves MPI_LB and MPI_UB, which MPI 3 removed, by resizing a struct of the other blocks.
static int with_markers(__typeof__(MPI_Type_struct) *create, int n, const int *lengths, const MPI_Aint *displs, MPI_Datatype *types,
	MPI_Datatype *made) {
	MPI_Aint low = INTPTR_MAX, high = INTPTR_MIN, lb, extent;
	int *kept = NULL;
	for (int i = 0; i < n && lengths != NULL && displs != NULL && types != NULL; i++) {
		if (W(types[i]) != LB_MARKER && W(types[i]) != UB_MARKER) {
			continue;
		}
		if (kept == NULL) {
			kept = memcpy(muster_allocate_array(n, sizeof *kept), lengths, (size_t)n * sizeof *kept);
		}
		low = lengths[i] > 0 && W(types[i]) == LB_MARKER && displs[i] < low ? displs[i] : low;
		high = lengths[i] > 0 && W(types[i]) == UB_MARKER && displs[i] > high ? displs[i] : high;
		kept[i] = 0, types[i] = MPI_BYTE;
	}
	int code = create(n, kept != NULL ? kept : lengths, displs, types, made);
	if (kept != NULL && code == MPI_SUCCESS) {
		MPI_Datatype plain = *made;
		muster_standard.MPI_Type_get_extent(plain, &lb, &extent);
		high = high != INTPTR_MIN ? high : lb + extent;
		low = low != INTPTR_MAX ? low : lb;
		code = muster_standard.MPI_Type_create_resized(plain, low, high - low, made);
		muster_standard.MPI_Type_free(&plain);
	}
	free(kept);
	return code;
}

// The array of types is the entry's own copy.
#define CREATE_STRUCT(name) \
	int adjusted_##name(int n, const int *lengths, const MPI_Aint *displs, const MPI_Datatype *types, MPI_Datatype *made) { \
		return with_markers(muster_standard.name, n, lengths, displs, (MPI_Datatype *)types, made); \
	}

CREATE_STRUCT(MPI_Type_create_struct)
CREATE_STRUCT(MPI_Type_struct)

// The integers of an array's type end with its order. A darray's have its distributions, their arguments and the grid
// before that.
static int adjust_contents(int code, MPI_Datatype datatype, int *integers) {
	MPI_Count n, unused;
	int combiner = MPI_COMBINER_NAMED;
	if (code == MPI_SUCCESS) {
		muster_standard.MPI_Type_get_envelope_c(datatype, &n, &unused, &unused, &unused, &combiner);
	}
	if (combiner == MPI_COMBINER_SUBARRAY || combiner == MPI_COMBINER_DARRAY) {
		integers[n - 1] = out_order(integers[n - 1]);
	}
	for (int d = 0; combiner == MPI_COMBINER_DARRAY && d < integers[2]; d++) {
		int *distribution = &integers[n - 1 - 3 * integers[2] + d], *argument = distribution + integers[2];
		*distribution = out_distribution(*distribution), *argument = out_darg(*argument);
	}
	return code;
}

int adjusted_MPI_Type_get_contents(MPI_Datatype datatype, int max_integers, int max_addresses, int max_types, int *integers,
	MPI_Aint *addresses, MPI_Datatype *types) {
	int code = muster_standard.MPI_Type_get_contents(datatype, max_integers, max_addresses, max_types, integers, addresses, types);
	return adjust_contents(code, datatype, integers);
}

int adjusted_MPI_Type_get_contents_c(MPI_Datatype datatype, MPI_Count max_integers, MPI_Count max_addresses, MPI_Count max_counts,
	MPI_Count max_types, int *integers, MPI_Aint *addresses, MPI_Count *counts, MPI_Datatype *types) {
	int code = muster_standard.MPI_Type_get_contents_c(datatype, max_integers, max_addresses, max_counts, max_types, integers, addresses, counts, types);
	return adjust_contents(code, datatype, integers);
}

int adjusted_MPI_File_set_view(MPI_File file, MPI_Offset disp, MPI_Datatype etype, MPI_Datatype filetype, const char *datarep, MPI_Info info) {
	if (disp == PEER_MPI_DISPLACEMENT_CURRENT || disp == MPI_DISPLACEMENT_CURRENT) {
		disp = PEER_MPI_DISPLACEMENT_CURRENT + MPI_DISPLACEMENT_CURRENT - disp;
	}
	return muster_standard.MPI_File_set_view(file, disp, etype, filetype, datarep, info);
}

// Communicators are the only objects that Muster's variables are bound to.
int adjusted_MPI_T_pvar_handle_alloc(MPI_T_pvar_session session, int index, void *object, MPI_T_pvar_handle *handle, int *count) {
	MPI_Comm comm = is_real(object) ? in_Comm(*(peer_Comm *)object) : MPI_COMM_NULL;
	return muster_standard.MPI_T_pvar_handle_alloc(session, index, &comm, handle, count);
}
