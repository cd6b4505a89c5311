// The commonest reductions. Some ranks of a collective may use the engine's kernels, so both must give the same bits.
#pragma once

#include "deferred.h"

enum number { NO_NUMBER, INT32, INT64, UINT32, UINT64, FLOAT32, FLOAT64 };

// number_for returns NO_NUMBER unless the front has the operation for the type.
FAST enum number number_for(MPI_Datatype type, MPI_Op op) {
	bool arithmetic = op == MPI_SUM || op == MPI_MAX || op == MPI_MIN, bitwise = op == MPI_BOR || op == MPI_BAND;
	int32_t size = state()->layouts[(uintptr_t)type % MUSTER_CHUNK].size; // Fortran's can be set.
	bool wide = size == 8;
	if (size != 4 && !wide) {
		return NO_NUMBER;
	}
	if (type == MPI_DOUBLE || type == MPI_FLOAT || type == MPI_DOUBLE_PRECISION || type == MPI_REAL || type == MPI_REAL8) {
		return !arithmetic ? NO_NUMBER : wide ? FLOAT64 : FLOAT32;
	}
	if (type == MPI_INT || type == MPI_LONG || type == MPI_LONG_LONG || type == MPI_INT32_T || type == MPI_INT64_T || type == MPI_INTEGER) {
		return !arithmetic && !bitwise ? NO_NUMBER : wide ? INT64 : INT32;
	}
	if (type == MPI_UNSIGNED || type == MPI_UNSIGNED_LONG || type == MPI_UNSIGNED_LONG_LONG || type == MPI_UINT32_T || type == MPI_UINT64_T) {
		return !arithmetic && !bitwise ? NO_NUMBER : wide ? UINT64 : UINT32;
	}
	return NO_NUMBER;
}

#define COMBINE_INTEGERS(T, Unsigned) \
	for (uint32_t at = 0; at < size; at += sizeof(T)) { \
		T x, y; \
		memcpy(&x, partial + at, sizeof x), memcpy(&y, next + at, sizeof y); \
		x = op == MPI_SUM ? (T)((Unsigned)x + (Unsigned)y) : op == MPI_BOR ? x | y : op == MPI_BAND ? x & y : (op == MPI_MAX) == (x > y) ? x : y; \
		memcpy(partial + at, &x, sizeof x); \
	} \
	return true

// An ordinary number is normal, or +0. The test is on the bits, so that it holds in any floating-point mode.
#define ORDINARY(bits, fraction) \
	((bits) == 0 || (__typeof__(bits))((bits) << 1 >> ((fraction) + 1)) - 1 < ((__typeof__(bits))-1 >> ((fraction) + 1)) - 1)

#define COMBINE_FLOATS(T, Unsigned, fraction) \
	for (uint32_t at = 0; at < size; at += sizeof(T)) { \
		union { T value; Unsigned bits; } x, y; \
		memcpy(&x, partial + at, sizeof x), memcpy(&y, next + at, sizeof y); \
		if (!ORDINARY(x.bits, fraction) || !ORDINARY(y.bits, fraction)) { \
			return false; \
		} \
		x.value = op == MPI_SUM ? x.value + y.value : (op == MPI_MAX) == (x.value > y.value) ? x.value : y.value; \
		memcpy(partial + at, &x, sizeof x); \
	} \
	return true

// combine reports false, with partial spoilt, for operands that it leaves to the engine.
FAST bool combine(enum number number, MPI_Op op, uint8_t *partial, const uint8_t *next, uint32_t size) {
	switch (number) {
	case INT32: COMBINE_INTEGERS(int32_t, uint32_t);
	case INT64: COMBINE_INTEGERS(int64_t, uint64_t);
	case UINT32: COMBINE_INTEGERS(uint32_t, uint32_t);
	case UINT64: COMBINE_INTEGERS(uint64_t, uint64_t);
	case FLOAT32: COMBINE_FLOATS(float, uint32_t, 23);
	case FLOAT64: COMBINE_FLOATS(double, uint64_t, 52);
	default: return false;
	}
}
