#pragma once

#include "rl/progress.h"
