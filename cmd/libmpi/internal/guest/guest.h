#pragma once

// muster_name_address_limit follows a failure that the runtime will die of. If there is such a limit, it says so, once.
void muster_name_address_limit(void);
