//go:build cgo && linux

#include "local.h"

const uint32_t muster_engine_table = MUSTER_TABLE;
struct muster_state muster_engine_state;
struct muster_front muster_engine_front;
