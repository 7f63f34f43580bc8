/* The labels of --by caller and --by callsite. */
#pragma once

#include "process/symbolizer.h"
#include "profile/labels.h"

/* The place is that of the call's last byte. */
struct label label_of_call(const char *key, struct location place);
