#include "kernel_probes.h"
#include "occurrences.h"
#include "tasks.h"
#include "user_probes.h"

char LICENSE[] SEC("license") = "Dual MIT/GPL";
