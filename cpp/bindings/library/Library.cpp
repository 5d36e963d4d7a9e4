#include "bindings/library/Library.h"

void lathe::bindLibrary(nanobind::module_ &m) {}
