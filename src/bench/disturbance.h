/* Signs that something other than the code changed a timing. A launch records them, and a verdict gives them
 * the benefit of the doubt (report/evidence.h). */
#pragma once

#include "bench/usage.h"

/* How long these threads have so far been ready to run while another had the processor, in all. It stays 0
 * where the system does not say. */
double read_waited_seconds(const thread_list *threads);

/* How long the host of this virtual machine has so far run something else, for each processor. */
double read_stolen_seconds(void);

/* The share of `seconds` that is sure to have been stolen since that reading. */
double stolen_share(double reading, double seconds);

/* Times the control: some microseconds of instructions that never change. A lower clock slows it, and so does
 * a busy thread on the same core, which may be another virtual machine's. */
double time_control(void);
