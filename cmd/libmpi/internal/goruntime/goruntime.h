#pragma once

// muster_name_address_limit follows a failure that the runtime will die of. If there is such a limit, it says so, once.
void muster_name_address_limit(void);

// Under valgrind, which keeps the last signal for itself, the runtime's threads take this one as the process exits.
#define MUSTER_UNMUTE_SIGNAL (SIGRTMAX - 1)

// These two do nothing unless valgrind runs.
void muster_mute_thread(void);
void muster_unmute_thread(void);
