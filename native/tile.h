// The pool's geometry, for code that is compiled only once.
#pragma once

#define SSTCLIM_INLINE inline
#include "tail.h"
