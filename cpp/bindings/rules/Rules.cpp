#include "bindings/rules/Rules.h"

void lathe::bindRules(nanobind::module_ &m) {}
