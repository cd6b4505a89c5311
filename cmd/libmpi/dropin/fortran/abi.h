// What fortran/standard/abi.h is to the standard ABI.
#pragma once

#include <mpi.h> // the generated one

#include "callback.h"

#define PMPI_Datatype_c2f PMPI_Type_c2f
#define PMPI_Datatype_f2c PMPI_Type_f2c

#define CALLBACK(function) ((void *)((intptr_t)(function) | FORTRAN_CALLBACK))
#define OWNER(kind, null, handle) MUSTER_KIND_##kind, (int)(handle)

// sentinels.c defines this first.
#ifndef SENTINEL
#define SENTINEL EXPORT extern
#endif

#include PEER_HEADER // this folder's mpich.h or openmpi.h
