// The rest of MPICH's modules. This follows the generated procedures.

#define COMPARISONS(kind) \
	ALIAS(__mpi_constants_MOD_##kind##eq, equal); \
	ALIAS(__mpi_constants_MOD_##kind##neq, unequal); \
	ALIAS(__mpi_f08_types_MOD_mpi_##kind##_eq, equal); \
	ALIAS(__mpi_f08_types_MOD_mpi_##kind##_neq, unequal); \
	ALIAS(__mpi_f08_types_MOD_mpi_##kind##_f08_eq_f, equal); \
	ALIAS(__mpi_f08_types_MOD_mpi_##kind##_f08_neq_f, unequal); \
	ALIAS(__mpi_f08_types_MOD_mpi_##kind##_f_eq_f08, equal); \
	ALIAS(__mpi_f08_types_MOD_mpi_##kind##_f_neq_f08, unequal)

#define HANDLE_CONSTANT(name, short_name, value) EXPORT const fint __mpi_f08_compile_constants_MOD_##name = value

// MPICH 4.0 and 5 have different names for some types.
#define SIZEOF(type, bytes) \
	ALIAS(__mpi_sizeofs_MOD_mpi_sizeof_##type, size_##bytes); \
	ALIAS(__mpi_sizeofs_MOD_mpi_sizeof_##type##v, size_##bytes)
SIZEOF(ch, 1); SIZEOF(ch1, 1); SIZEOF(l, 4); SIZEOF(l4, 4);
SIZEOF(i, 4); SIZEOF(i1, 1); SIZEOF(i2, 2); SIZEOF(i4, 4); SIZEOF(i8, 8);
SIZEOF(r, 4); SIZEOF(d, 8); SIZEOF(r4, 4); SIZEOF(r8, 8); SIZEOF(cx, 8); SIZEOF(cx8, 8); SIZEOF(cx16, 16);

#define F08_SIZEOF(type, bytes) ALIAS(__mpi_f08_types_MOD_mpi_sizeof_##type, size_##bytes)
F08_SIZEOF(character, 1); F08_SIZEOF(logical, 4);
F08_SIZEOF(xint8, 1); F08_SIZEOF(xint16, 2); F08_SIZEOF(xint32, 4); F08_SIZEOF(xint64, 8);
F08_SIZEOF(xreal32, 4); F08_SIZEOF(xreal64, 8); F08_SIZEOF(xreal128, 16);
F08_SIZEOF(xcomplex32, 8); F08_SIZEOF(xcomplex64, 16); F08_SIZEOF(xcomplex128, 32);

F08_CALLBACK(mpi_conversion_fn_null_c);
ALIAS(__mpi_f08_types_MOD_mpi_status_f2f08, mpi_status_f2f08_);
ALIAS(__mpi_f08_types_MOD_mpi_status_f082f, mpi_status_f082f_);
ALIAS(mpi_f_sync_reg_f08ts_, do_nothing);
ALIAS(pmpir_f_sync_reg_f08ts_, do_nothing);
ALIAS(mpirinitf_, do_nothing);
