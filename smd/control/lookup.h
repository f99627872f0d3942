#pragma once

#include "fabric/lookup.h"
